"""The library, the command line and the example clients against a stand-in for TF Serving."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, ROOT, encode, free_port, run_cli, write_files
from serving_double import ServingDouble

import earkit
from earkit.core.images import read_image
from earkit.core.limits import FILTER_SIGNATURES, SHIPPED_EXPORT

CLIENTS = ROOT / "export/clients"


@pytest.fixture(scope="module")
def server():
    double = ServingDouble(SHIPPED_EXPORT)
    yield double
    double.stop()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "PPM", "HEIF", "array"])
def test_every_format_gives_what_it_gives_locally(server, image_format):
    pixels = read_image(HOPPER)
    image = pixels if image_format == "array" else encode(pixels, image_format, 6 if image_format == "JPEG" else 1)
    model = earkit.load(server.url)
    for mode in FILTER_SIGNATURES:
        assert model.detect(image, mode) == earkit.load(runtime="tensorflow").detect(image, mode)
    for served, local in zip(model.embed(image).ears, earkit.load(runtime="tensorflow").embed(image).ears, strict=True):
        np.testing.assert_allclose(served.embedding, local.embedding, atol=1e-5)


def test_the_verbs_give_the_same_lines(server, tmp_path):
    crowd = encode(np.tile(read_image(HOPPER), (1, 2, 1)))
    photos = write_files(tmp_path / "photos", {"a.jpg": HOPPER.read_bytes(), "b.jpg": b"", "c.png": crowd})

    def lines(gallery, *options):
        commands = [["detect", photos], ["verify", HOPPER, ASTRONAUT]]
        commands += [
            ["enroll", "--gallery", gallery, "--name=Grace", photos],
            ["identify", "--gallery", gallery, photos],
        ]
        return [run_cli(*command, *options) for command in commands]

    assert lines(tmp_path / "served.db", "--model", server.url) == lines(tmp_path / "local.db", "--runtime=tensorflow")


def test_the_client_needs_no_tensorflow(server):
    script = (
        "import earkit, sys; print(len(earkit.load(sys.argv[1]).embed(sys.argv[2]).ears), 'tensorflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, server.url, HOPPER], text=True) == "2 False\n"


def test_the_client_never_drifts_to_another_version(server, monkeypatch):
    model = earkit.load(server.url)
    monkeypatch.setattr(server, "versions", [1, 2])
    assert model.detect(HOPPER).ears
    monkeypatch.setattr(server, "versions", [2])
    with pytest.raises(earkit.ServerError, match=r"Specific\(earkit, 1\).*load the model again"):
        model.detect(HOPPER)


def test_errors_name_the_url_and_the_cause(server, capsys):
    with pytest.raises(earkit.ServerError, match=r"other: the server answered 404: Servable not found for request"):
        earkit.load(server.url.replace("earkit", "other"))
    with pytest.raises(earkit.EarkitError, match="expected a URL such as"):
        earkit.load(server.url.removesuffix("/v1/models/earkit"))
    with pytest.raises(earkit.ServerError):
        earkit.load(f"http://{server.grpc_address}/v1/models/earkit")
    assert run_cli("detect", HOPPER, f"--model=http://127.0.0.1:{free_port()}/v1/models/earkit") == (2, [])
    assert "refused" in capsys.readouterr().err


def test_a_silent_server_times_out(server):
    server.awake.clear()
    try:
        with pytest.raises(earkit.ServerError, match=r"no answer within 0\.2 s"):
            earkit.load(server.url, timeout=0.2)
    finally:
        server.awake.set()


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_the_example_clients(server, protocol):
    address = server.url if protocol == "rest" else server.grpc_address
    command = [sys.executable, CLIENTS / f"{protocol}_client.py", address, HOPPER, ROOT / "README.md"]
    good, bad = map(json.loads, subprocess.check_output(command).splitlines())
    np.testing.assert_allclose(
        good["boxes"], [ear.box for ear in earkit.load(runtime="tensorflow").detect(HOPPER).ears], atol=0.2
    )
    assert bad["error"].startswith("not an image") and not bad["boxes"]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
def test_the_curl_example(server):
    answer = json.loads(subprocess.check_output(["sh", CLIENTS / "curl.sh", HOPPER, server.url]))
    assert answer["predictions"][0]["num_ears"] == 2


def test_a_loopback_url_bypasses_the_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert len(earkit.load(server.url).detect(HOPPER).ears) == 2
