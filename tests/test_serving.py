"""The shipped export against what TF Serving requires, and the files that deploy it."""

import concurrent.futures
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tensorflow as tf
import yaml
from google.protobuf import text_format, wrappers_pb2
from helpers import ASTRONAUT, HOPPER, ROOT, free_port, iou, run_module
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.config import model_server_config_pb2

import earkit
from earkit.core.limits import SHIPPED_EXPORT
from earkit.runtime import exports
from earkit.runtime.session import SessionBackend
from earkit.serving import layout

EXPORT = ROOT / "export"
# tensorflow-serving-api leaves BatchingParameters out. These are its fields in session_bundle_config.proto.
BATCHING_FIELDS = {
    "enable_large_batch_splitting": wrappers_pb2.BoolValue,
    "max_execution_batch_size": wrappers_pb2.Int64Value,
    "max_batch_size": wrappers_pb2.Int64Value,
    "batch_timeout_micros": wrappers_pb2.Int64Value,
    "num_batch_threads": wrappers_pb2.Int64Value,
    "max_enqueued_batches": wrappers_pb2.Int64Value,
}


@pytest.fixture(scope="module")
def meta_graph():
    return saved_model_pb2.SavedModel.FromString((SHIPPED_EXPORT / "saved_model.pb").read_bytes()).meta_graphs[0]


def test_a_session_without_earkit_serves_batches_threads_and_the_warm_up(tmp_path):
    command = [sys.executable, Path(__file__).with_name("session_check.py"), SHIPPED_EXPORT, HOPPER, ASTRONAUT]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [2, len(earkit.detect(ASTRONAUT).ears), 0, 0, 0]


def test_every_input_and_output_starts_with_the_batch_and_fits_json(meta_graph):
    for name, signature in meta_graph.signature_def.items():
        if not name.startswith("__"):
            for tensor in [*signature.inputs.values(), *signature.outputs.values()]:
                assert tensor.tensor_shape.dim[0].size == -1
                assert tf.as_dtype(tensor.dtype) in (tf.string, tf.float32, tf.int32, tf.bool, tf.uint8)
            assert not any(key.endswith("_bytes") for key in signature.outputs)


def test_the_graph_has_no_op_that_serving_lacks(meta_graph):
    functions = meta_graph.graph_def.library.function
    nodes = [*meta_graph.graph_def.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes} - {function.signature.name for function in functions}
    assert "Conv2D" in ops and ops <= set(dir(tf.raw_ops))
    assert not [op for op in ops if "PyFunc" in op or op.startswith(("Xla", "Generator"))]
    assert not any("_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in [*nodes, *functions])


def test_the_awkward_files_in_one_batch(shared):
    expected = json.loads((shared / "awkward/expected.json").read_bytes())
    names = [name for name in expected if not name.endswith((".tiff", ".ppm", ".heic"))]
    batch = [(shared / "awkward" / name).read_bytes() for name in names]
    outputs = SessionBackend(SHIPPED_EXPORT, exports.read_description(SHIPPED_EXPORT)).run(
        "serving_default", image_bytes=batch
    )
    for name, error, count, boxes in zip(names, *map(outputs.get, ("error", "num_ears", "ear_boxes")), strict=True):
        wanted = expected[name]
        assert wanted["error"] in error.decode() if "error" in wanted else not error, name
        assert [iou(box, wanted["ear"]) > 0.7 for box in boxes[:count]] == [True] * ("ear" in wanted), name


def test_the_configs_parse_and_publish_on_loopback_only():
    models = text_format.Parse((EXPORT / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    batching = {}
    for name, text in re.findall(r"^(\w+) \{(.*)\}$", (EXPORT / "batching.config").read_text(), re.MULTILINE):
        batching[name] = text_format.Parse(text, BATCHING_FIELDS[name]()).value
    assert batching.keys() == BATCHING_FIELDS.keys()
    assert 0 < batching["max_execution_batch_size"] <= batching["max_batch_size"]
    service = yaml.safe_load((EXPORT / "compose.yaml").read_text())["services"]["earkit"]
    assert [port.split(":")[0] for port in service["ports"]] == ["127.0.0.1"] * 2
    assert service["volumes"][0].split(":")[1] == models.model_config_list.config[0].base_path


def test_exports_get_the_next_number_and_their_operating_point(tmp_path):
    assert (
        run_module("earkit.serving.layout", "export/models/earkit", cwd=tmp_path).stdout == "export/models/earkit/1\n"
    )
    flags = [f"--flagfile={EXPORT / 'shipped.cfg'}", "--context_threshold=1", "--verify_threshold=0.9", "--noint8"]
    assert run_module("earkit.export", *flags, cwd=tmp_path).stdout == "export/models/earkit/2\n"
    base = tmp_path / "export/models/earkit"
    assert [(version / exports.WARM_UP_FILE).is_file() for version in base.iterdir()] == [True, True]
    newest = earkit.load(base)
    assert newest.calibration.verify_threshold == 0.9 and not newest.detect(HOPPER).ears
    assert newest.embedder_fingerprint == earkit.load().embedder_fingerprint
    exact = earkit.load(runtime="tensorflow").detect(HOPPER, "threshold")
    for ear, twin in zip(newest.detect(HOPPER, "threshold").ears, exact.ears, strict=True):
        assert ear.box == pytest.approx(twin.box, abs=0.3)


def test_a_failed_export_leaves_nothing_and_rivals_get_a_number_each(tmp_path):
    def write(folder):
        (folder / "variables").mkdir(parents=True)

    with pytest.raises(ZeroDivisionError):
        layout.add_version(tmp_path, lambda folder: write(folder) or 1 / 0)
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: layout.add_version(tmp_path, write), range(40)))
    assert {child.name for child in tmp_path.iterdir()} == {str(number) for number in range(1, 41)}


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the PATH")
def test_a_real_server_gives_what_the_library_gives(tmp_path):
    run_module("earkit.serving.layout", tmp_path / "earkit")
    config = tmp_path / "models.config"
    config.write_text((EXPORT / "models.config").read_text().replace("/models/", f"{tmp_path}/"))
    port = free_port()
    flags = [f"--port={free_port()}", f"--rest_api_port={port}", f"--model_config_file={config}", "--enable_batching"]
    flags.append(f"--batching_parameters_file={EXPORT / 'batching.config'}")
    with subprocess.Popen(["tensorflow_model_server", *flags]) as server:
        try:
            for attempts_left in reversed(range(120)):
                try:
                    model = earkit.load(f"http://127.0.0.1:{port}/v1/models/earkit")
                    break
                except earkit.ServerError:
                    assert attempts_left and server.poll() is None
                    time.sleep(1)
            for served, local in zip(model.embed(HOPPER).ears, earkit.embed(HOPPER).ears, strict=True):
                assert iou(served.box, local.box) > 0.98 and served.embedding @ local.embedding > 0.98
        finally:
            server.kill()
