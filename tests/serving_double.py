"""Stands in for TF Serving in tests: its documented REST and gRPC protocols over the session runtime."""

import base64
import concurrent.futures
import http.server
import json
import re
import threading

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


class RequestError(Exception):
    pass


class ServingDouble(prediction_service_pb2_grpc.PredictionServiceServicer):
    """Serves a SavedModel as the model `earkit`. Tests may change `versions`, and clear `awake` to make it hang."""

    def __init__(self, folder):
        self.versions, self.awake = [1], threading.Event()
        self.awake.set()
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            self._signatures = tf.compat.v1.saved_model.loader.load(self._session, ["serve"], str(folder)).signature_def
        self._rest = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._rest.double = self
        threading.Thread(target=self._rest.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self._rest.server_port}/v1/models/earkit"
        self._grpc = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._grpc)
        self.grpc_address = f"127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}"
        self._grpc.start()

    def stop(self):
        self._rest.shutdown()
        self._grpc.stop(0)
        self._session.close()

    def Predict(self, request, context):
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = self._run(request.model_spec.signature_name, inputs)
        return predict_pb2.PredictResponse(outputs={key: tf.make_tensor_proto(value) for key, value in outputs.items()})

    def answer(self, path, body):
        self.awake.wait()
        match = re.fullmatch(r"/v1/models/([^/:]+)(?:/versions/(\d+))?(/metadata|:predict)", path)
        if not match or (match[3] == ":predict") != bool(body):
            raise RequestError(400, f"Malformed request: {path}")
        version = int(match[2] or max(self.versions))
        if match[1] != "earkit" or version not in self.versions:
            wanted = f"Specific({match[1]}, {version})" if match[2] else f"Latest({match[1]})"
            raise RequestError(404, f"Servable not found for request: {wanted}")
        if body:
            return {"predictions": self._predict_rows(json.loads(body))}
        signatures = {"signature_def": {"signature_def": {name: {} for name in self._signatures}}}
        return {"model_spec": {"name": "earkit", "signature_name": "", "version": str(version)}, "metadata": signatures}

    def _predict_rows(self, request):
        signature = request.get("signature_name", "serving_default")
        names = list(self._signatures[signature].inputs)
        rows = [row if isinstance(row, dict) and "b64" not in row else {names[0]: row} for row in request["instances"]]
        outputs = self._run(signature, {name: [_from_json(row[name]) for row in rows] for name in names})
        answers = [{name: _to_json(batch[index]) for name, batch in outputs.items()} for index in range(len(rows))]
        # A lone output loses its name.
        return answers if len(outputs) > 1 else [answer.popitem()[1] for answer in answers]

    def _run(self, name, inputs):
        signature = self._signatures[name]
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        return self._session.run({key: output.name for key, output in signature.outputs.items()}, feeds)


def _from_json(value):
    return base64.b64decode(value["b64"], validate=True) if isinstance(value, dict) else value


def _to_json(value):
    return value.decode() if isinstance(value, bytes) else np.asarray(value).tolist()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = 200, self.server.double.answer(self.path, body)
        except RequestError as error:
            status, answer = error.args[0], {"error": error.args[1]}
        content = json.dumps(answer, allow_nan=False).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
