"""What users stored with earlier releases. The files are large, so they come from git's history."""

import io
import subprocess
import tarfile

import numpy as np
import pytest
from helpers import HOPPER, ROOT

import earkit
from earkit.networks.detector import load_detector
from earkit.networks.embedder import load_embedder

RELEASES = {"0.1.0": "61b7703", "0.2.0": "4c63014"}


@pytest.fixture(scope="module", params=RELEASES)
def pretrained(request, tmp_path_factory):
    command = ["git", "-C", ROOT, "archive", f"{RELEASES[request.param]}:earkit/pretrained"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy has no history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def test_weight_files_give_what_their_export_gave(pretrained):
    result = earkit.load(pretrained / "saved_model").embed(HOPPER)
    embedder = load_embedder(pretrained / "embedder.safetensors")
    assert len(result.ears) == 2
    for ear in result.ears:
        np.testing.assert_allclose(embedder.embed(embedder.cut(result.crop(ear))[None])[0], ear.embedding, atol=1e-4)
    _, scores = load_detector(pretrained / "detector.safetensors").candidates(result.pixels[:512:2, ::2].astype("f4"))
    assert np.max(scores, axis=1).min() > 0.9
