import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
from helpers import ASTRONAUT, HOPPER
from PIL import Image

from earkit import EarkitError
from earkit.networks import backbones, transformer


def test_imported_weights_classify_as_on_imagenet():
    try:
        file = huggingface_hub.hf_hub_download(backbones.BACKBONES["resnet18"].repository, "model.safetensors")
    except Exception:
        pytest.skip("Hugging Face cannot be reached")
    backbone = backbones.build_backbone("resnet18")
    backbones.import_pretrained_weights(backbone, file)
    shuttle = Image.open(ASTRONAUT).crop((330, 0, 500, 280)).resize((224, 224))
    features = backbone(backbones.normalise(np.array(shuttle)[None]))["5"].numpy().mean(axis=(0, 1, 2))
    tensors = safetensors.numpy.load_file(file)
    space_shuttle = 812
    assert space_shuttle in np.argsort(tensors["fc.weight"] @ features + tensors["fc.bias"])[-3:]


def test_weights_of_another_network_are_refused(tmp_path):
    safetensors.numpy.save_file({"conv_stem.weight": np.zeros((8, 3, 3, 3), np.float32)}, tmp_path / "other")
    with pytest.raises(EarkitError, match="expected the weights of timm/mobilenetv4"):
        backbones.import_pretrained_weights(backbones.build_backbone("mobilenet_v4_small"), str(tmp_path / "other"))


def test_the_imported_transformer_tells_what_a_picture_shows():
    try:
        file = huggingface_hub.hf_hub_download(transformer.REPOSITORY, "model.safetensors")
    except Exception:
        pytest.skip("Hugging Face cannot be reached")
    network = transformer.Transformer(8, (96, 128), strips=1)
    network(np.zeros((1, 128, 96, 3), np.float32))
    network.import_weights(file)
    parts = [(ASTRONAUT, (160, 50, 290, 200)), (HOPPER, (150, 110, 380, 350)), (ASTRONAUT, (330, 0, 500, 280))]
    pictures = np.array([Image.open(photo).crop(box).resize((96, 128)) for photo, box in parts])
    face, other_face, shuttle = network(backbones.normalise(pictures)).numpy()[:, 0]
    assert np.linalg.norm(face - other_face) < 0.8 * np.linalg.norm(face - shuttle)
