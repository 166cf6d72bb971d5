import json
import os
import shutil

import numpy as np
import pytest
from helpers import encode, examples, noise, problems, write_files, yolo_files

from earkit import EarkitError
from earkit.core.images import read_image
from earkit.data.datasets import Share, endless_mix, open_dataset

PHOTO = encode(noise(100, 50), "JPEG")
EAR, HEAD = [10, 20, 30, 40], [0, 0, 60, 50]
YOLO_EAR = "0.2 0.6 0.2 0.4"


def coco(box=(10, 20, 20, 20), name="ear", size=(100, 50), file="a.jpg"):
    return json.dumps(
        {
            "images": [
                {"id": 7, "file_name": file, "width": size[0], "height": size[1]},
                {"id": 8, "file_name": "b.jpg"},
            ],
            "categories": [{"id": 1, "name": name}],
            "annotations": [{"image_id": 7, "category_id": 1, "bbox": box}],
        }
    )


def voc(name="ear", box=EAR):
    edges = "".join(
        f"<{edge}>{value}</{edge}>" for edge, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<annotation><object><name>{name}</name><bndbox>{edges}</bndbox></object></annotation>"


@pytest.mark.parametrize(
    "labels",
    [
        {"labels.json": coco()},
        {"annotations/all.JSON": "\ufeff" + coco(name="Human ear", file="C:\\photos\\A.PNG")},
        {"labels/a.txt": f"0 {YOLO_EAR}\n", "README.txt": "Photos of ears"},
        {"labels/a.txt": "\ufeff\r\n0;0,2;0,6;0,2;0,4\r\n\r\n", "labels/b.txt": "", "__MACOSX/labels/._a.txt": "x"},
        {"images/a.txt": f"1 {YOLO_EAR}\n0 .5 .5 .1 .1", "images/classes.txt": "earring\nLeft_Ear\n"},
        {"labels/a.txt": f"3 {YOLO_EAR}", "data.yaml": "names:\n  3: ears"},
        {"Annotations/a.xml": voc("Ear")},
    ],
)
def test_every_label_format_gives_the_same_boxes(build, labels):
    dataset = build({"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, **labels})
    first, second = examples(dataset)
    np.testing.assert_allclose(first["ears"], [EAR], atol=1e-4)
    assert (len(second["ears"]), first["heads_labelled"], problems(dataset)) == (0, False, "")


def test_heads_count_as_labelled_once_the_class_is_declared(build):
    files = {"a.jpg": PHOTO, "b.jpg": PHOTO, "a.txt": "1 0.3 0.5 0.6 1", "classes.txt": "ear\nhead"}
    first, second = examples(build(files))
    np.testing.assert_allclose(first["heads"], [HEAD], atol=1e-4)
    assert second["heads_labelled"]


def test_boxes_belong_to_the_upright_photo(build):
    pixels = np.zeros((50, 100, 3), np.uint8)
    pixels[20:40, 10:30] = 255
    (example,) = examples(build({"a.jpg": encode(pixels, "JPEG", orientation=6), "a.txt": f"0 {YOLO_EAR}"}))
    x0, y0, x1, y1 = example["ears"][0].round().astype(int)
    assert read_image(example["image"])[y0:y1, x0:x1].mean() > 240


def test_namesakes_in_two_splits_keep_their_own_labels(build):
    files = {"images/train/a.jpg": PHOTO, "images/val/a.jpg": PHOTO, "labels/val/a.txt": f"0 {YOLO_EAR}"}
    assert len(examples(build(files))[0]["ears"]) == 0
    assert len(examples(build({}, "ear_boxes,split=validation"))[0]["ears"]) == 1


def test_an_edit_is_never_served_stale(build, tmp_path):
    build({"a.jpg": PHOTO, "a.xml": voc()})
    label = tmp_path / "source/a.xml"
    before = label.stat()
    label.write_text(voc(box=[11, 20, 30, 40]))
    os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert examples(build({}))[0]["ears"].tolist() == [[11, 20, 30, 40]]


def test_a_zip_and_a_folder_mix_by_weight(build, tmp_path):
    folder = build({"a.jpg": PHOTO, "a.xml": voc()})
    other = write_files(tmp_path / "other", {"a.jpg": PHOTO, "a.xml": voc(box=HEAD)})
    archive = shutil.make_archive(tmp_path / "source", "zip", other)
    zipped = open_dataset(f"ear_boxes,source={archive},weight=3", "train", data_dir=str(tmp_path / "tfds"))
    drawn = [
        example["ears"].tolist()
        for example in endless_mix([folder, zipped], Share(1))
        .map(lambda example, _: example)
        .take(400)
        .as_numpy_iterator()
    ]
    assert drawn.count([EAR]) == pytest.approx(100, abs=30)
    assert drawn.count([EAR]) + drawn.count([HEAD]) == 400


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"l.json": coco(box=[90, 20, 40, 20])}, "a.jpg: expected a box with x0 < x1 and y0 < y1 inside the 100x50"),
        ({"l.json": coco(size=(50, 100))}, "with its EXIF orientation applied"),
        ({"l.json": coco(), "a.jpg": b""}, "a.jpg: the file is empty"),
        ({"l.json": coco(file="c.jpg")}, "c.jpg, but there is no such photo"),
        ({"a.txt": "0 1 2"}, "a.txt, line 1: expected `class x_centre"),
        ({"a.xml": "<annotation>"}, "a.xml is not Pascal VOC XML"),
    ],
)
def test_what_cannot_be_used_is_named_on_every_opening_and_the_rest_is_built(build, capsys, files, message):
    assert len(build({"a.jpg": PHOTO, "b.jpg": PHOTO, **files})) == 1
    capsys.readouterr()
    build({})
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "spec", "message"),
    [
        ({}, "ear_boxes", "expected a dataset as a folder or a zip file, found nothing"),
        ({"a.jpg": PHOTO}, "ear_boxes", "or labels=none if they show no people"),
        ({"a.jpg": PHOTO, "a.xml": voc("dog")}, "ear_boxes", "expected a class named ear"),
        ({"a.jpg": PHOTO, "a.xml": voc(), "a.txt": ""}, "ear_boxes", "has yolo and voc labels"),
        ({"a.jpg": PHOTO, "a.xml": voc(box=[0, 0, 500, 500])}, "ear_boxes", "inside the 100x50 photo"),
        ({"a.jpg": PHOTO, "a.xml": voc()}, "ear_boxes,split=test", "expected a split with photos out of train"),
        ({"a.jpg": PHOTO, "a.txt": f"1 {YOLO_EAR}"}, "ear_boxes", "name them in classes.txt"),
        ({"test/a.jpg": PHOTO, "a.xml": voc()}, "ear_boxes", "out of test; got 'train'"),
        ({"a.jpg": PHOTO}, "awe_w", "expected the folders train, trainannot_rect"),
        ({"a.jpg": PHOTO}, "ears", "with a builder out of"),
    ],
)
def test_an_unusable_dataset_says_what_was_expected(build, files, spec, message):
    with pytest.raises(EarkitError, match=message):
        build(files, spec)


def test_awe_w_takes_boxes_from_the_parts_of_its_masks(build):
    mask = np.zeros((50, 100), np.uint8)
    mask[20:40, 10:30] = mask[25:45, 70:80] = 1
    files = {}
    for folder, stem in (("train", "0650"), ("train", "0651"), ("test", "0650")):
        files |= {f"AWE/{folder}/{stem}.jpg": PHOTO, f"AWE/{folder}annot_rect/{stem}.png": encode(mask)}
    for split, name in (("train", b"train/0650"), ("validation", b"train/0651"), ("test", b"test/0650")):
        (example,) = examples(build(files, f"awe_w,split={split}"))
        assert name in example["file_name"] and not example["heads_labelled"]
        assert example["ears"].tolist() == [EAR, [70, 25, 80, 45]]
    (example,) = examples(build({"AWE/heads.json": coco([0, 0, 60, 50], "head", file="train/0650.png")}, "awe_w"))
    assert example["heads"].tolist() == [HEAD] and example["heads_labelled"]


def test_a_build_follows_the_readers_version(build, monkeypatch):
    first = build(yolo_files()).builder.data_path
    assert build({}).builder.data_path == first
    monkeypatch.setattr("tfds_builders.source_builder.READERS_VERSION", 0)
    assert build({}).builder.data_path != first


def test_examples_keep_their_order_across_files(build, monkeypatch):
    monkeypatch.setattr("tfds_builders.shards._SHARD_BYTES", 2000)
    names = [f"{number:02}.png" for number in range(23)]
    dataset = build(dict.fromkeys(names, encode(noise(8, 8))), "ear_boxes,labels=none,split=train[2:]")
    assert dataset.builder.info.splits["train"].num_shards > 5
    assert [example["file_name"].decode() for example in examples(dataset)] == names[2:]
