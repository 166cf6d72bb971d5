"""Finds ears over gRPC: python grpc_client.py HOST:PORT PHOTO...

Needs `pip install tensorflow-serving-api`.
"""

import json
import sys
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, *photos = sys.argv[1:]
request = predict_pb2.PredictRequest(model_spec={"name": "earkit", "signature_name": "serving_default"})
request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([Path(photo).read_bytes() for photo in photos]))
# A full batch of `recognize` answers with more than gRPC's default limit of 4 MiB.
with grpc.insecure_channel(address, [("grpc.max_receive_message_length", 64 << 20)]) as channel:
    outputs = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=30).outputs

errors, counts, boxes = (tf.make_ndarray(outputs[name]) for name in ("error", "num_ears", "ear_boxes"))
for photo, error, count, padded in zip(photos, errors, counts, boxes, strict=True):
    print(json.dumps({"image": photo, "error": error.decode(), "boxes": padded[:count].tolist()}))
