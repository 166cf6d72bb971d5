"""Programs that print a line for each photo, as the command line does: contenders.py NAME ARGUMENT PHOTO...

Each imports only what it needs, so that its start and its memory are its own.
"""

import sys
from collections.abc import Callable
from pathlib import Path

Work = Callable[[str], object]


def cascades(folder: str) -> Work:
    import cv2

    left, right = (cv2.CascadeClassifier(str(file)) for file in Path(folder).glob("*ear.xml"))

    def detect(photo: str) -> object:
        grey = cv2.imread(photo, cv2.IMREAD_GRAYSCALE)
        return left.detectMultiScale(grey, 1.1, 3), right.detectMultiScale(grey, 1.1, 3)

    return detect


def stock(side: str) -> Work:
    """Model Garden's ResNet-50 Faster R-CNN with three classes and random weights."""
    import tensorflow as tf
    from official.vision.configs import maskrcnn
    from official.vision.serving import detection

    config = maskrcnn.fasterrcnn_resnetfpn_coco()
    config.task.model.num_classes = 4
    module = detection.DetectionModule(config, batch_size=1, input_image_size=[int(side)] * 2)
    detect = tf.function(lambda encoded: module.inference_from_image_bytes(encoded))
    return lambda photo: detect(tf.io.read_file(photo)[None])["detection_boxes"].numpy()


def decode(image_format: str) -> Work:
    """On one core. Pillow's `load` neither turns the photo nor makes an array."""
    from PIL import Image

    return lambda photo: Image.open(photo, formats=[image_format]).load()


def library(verb: str) -> Work:
    import earkit

    return getattr(earkit, verb)


def gallery(file: str) -> Work:
    import earkit

    return earkit.Gallery(file).identify


def session(model_and_signature: str) -> Work:
    """As TF Serving loads and runs an export. Takes `FOLDER:SIGNATURE`."""
    import tensorflow as tf

    model, _, signature = model_and_signature.rpartition(":")
    runtime = tf.compat.v1.Session(graph=tf.Graph())
    with runtime.graph.as_default():
        served = tf.compat.v1.saved_model.load(runtime, ["serve"], model).signature_def[signature]
    outputs = [tensor.name for tensor in served.outputs.values()]
    return lambda photo: runtime.run(outputs, {served.inputs["image_bytes"].name: [Path(photo).read_bytes()]})


if __name__ == "__main__":
    name, argument, *photos = sys.argv[1:]
    work = {make.__name__: make for make in (cascades, stock, decode, library, gallery, session)}[name](argument)
    for photo in photos:
        work(photo)
        print(photo, flush=True)
