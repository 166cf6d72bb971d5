import dataclasses
import json
import os
import shutil

import numpy as np
import pytest
from helpers import encode, examples, noise, problems, write_files, yolo_files

from earkit import EarkitError
from earkit.core.images import read_image
from earkit.data import detector_inputs, scenes
from earkit.data.datasets import Share, endless_mix, open_dataset
from earkit.evaluation.metrics import Outcome
from earkit.networks.regions import Region

PHOTO = encode(noise(100, 50), "JPEG")
EAR, HEAD = [10, 20, 30, 40], [0, 0, 60, 50]
YOLO_EAR = "0.2 0.6 0.2 0.4"
CVAT = """<annotations><image name="a.jpg" width="100" height="50"><polygon label="ear" points="10,20;30,25;20,40"/>
<points label="nose" points="5,5"/></image><image name="b.jpg" width="100" height="50"/></annotations>"""
ROW = "image,x0,y0,x1,y1\n{}.jpg,10,20,30,40"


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
        {"Annotations/a.xml": voc("Ear"), "SegmentationClass/a.png": encode(noise(100, 50))},
        {"labels/a.txt": f"0 {YOLO_EAR} .2 .5 2 .25 .7 0", "log.json": '{"a": 1}\n{"a": 2}'},
        {"labels/a.txt": f"0 {YOLO_EAR} .9 .9", "data.yaml": "names: [ear]\nkpt_shape: [1, 2]"},
        {"labels/a.txt": "0 .2 .4 .3 .6 .2 .8 .1 .6"},
        {"labels/a.txt": "0 .1 .4 .3 .4 .2 .8"},
        {"l.json": coco(box=[10, 20, 20, 20]).replace('"bbox"', '"attributes": {"rotation": 90}, "bbox"')},
        {"images/a.json": json.dumps({"shapes": [{"label": "ear", "points": [[30, 40], [10, 20]]}]})},
        {"annotations.xml": CVAT},
        {"l.csv": "file,Region name,x1,y1,x2,y2\na.jpg,ear,10,20,30,40\na.jpg,nose,1,1,9,9\nb.jpg,,,,,"},
        {"l.csv": "image,xmin,ymin,xmax,ymax,width,height\na.jpg,10,20,30,40,20,20\nb.jpg,,,,,100,50"},
    ],
)
def test_every_label_format_gives_the_same_boxes(build, labels):
    dataset = build({"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, **labels})
    first, second = examples(dataset)
    np.testing.assert_allclose(first["ears"], [EAR], atol=1e-4)
    assert (len(second["ears"]), first["heads_labelled"], problems(dataset)) == (0, False, "")


def test_heads_count_as_labelled_once_the_class_is_declared(build):
    files = {"a.jpg": PHOTO, "b.jpg": PHOTO, "a.txt": f"1 0.3 0.5 0.6 1\n0 {YOLO_EAR}", "classes.txt": "ear\nhead"}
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
    good = {"json": {"z.json": coco(file="z.jpg")}, "txt": {"z.txt": f"0 {YOLO_EAR}"}, "xml": {"z.xml": voc()}}
    files = files | good[next(iter(files)).partition(".")[2]]
    assert len(build({"a.jpg": PHOTO, "b.jpg": PHOTO, "z.jpg": PHOTO, **files})) == 2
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
        ({"a.jpg": PHOTO, "a.txt": f"1 {YOLO_EAR}", "obj.names": "ear\n0"}, "ear_boxes", r"the classes \['0'\]"),
        ({**dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], PHOTO), "l.csv": ROW.format("a")}, "ear_boxes", "only 1 of 3"),
        ({"a.jpg": PHOTO, "l.csv": ROW.format("a").encode("utf-16")}, "ear_boxes", "looks like UTF-16"),
        ({"é.jpg": PHOTO, "l.csv": ROW.format("é").encode("cp1252")}, "ear_boxes", "looks like Windows-1252"),
        ({"a.jpg": PHOTO, "a.xml": '<?xml version="1.0" encoding="ANSI"?>' + voc()}, "ear_boxes", "encoding: ANSI"),
        ({"a.jpg": PHOTO, "l.csv": "image,x0,y0,x1,y1,cls\na,1,2,9,9,0\na,1,2,8,8,1"}, "ear_boxes", "column cls"),
        ({"a.jpg": PHOTO, "l.csv": "image,x0,y0,x1,y1,width,height\na,1,2,9,9,50,25"}, "ear_boxes", "photo of .50, 25"),
        ({"a.jpg": PHOTO, "l.csv": "image;x0;y0;x1;y1\na;1.020;2,5;9;9"}, "ear_boxes", "1.020 could be thousands"),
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


def by_split(dataset):
    """Each split's photos, with their number of ears."""
    splits = {name: examples(dataclasses.replace(dataset, split=name)) for name in dataset.builder.info.splits}
    return {name: {one["file_name"].decode(): len(one["ears"]) for one in photos} for name, photos in splits.items()}


@pytest.mark.parametrize(
    "labels",
    [
        {"train.csv": ROW.format("a"), "boxes_test.csv": ROW.format("b"), "all.csv": ROW.format("b")},
        {"Annotations/a.xml": voc(), "Annotations/b.xml": voc(), "ImageSets/Main/test.txt": "b\r\n"},
        {"labels/a.txt": f"0 {YOLO_EAR}", "labels/b.txt": f"0 {YOLO_EAR}", "Test.txt": "data/images/b.jpg"},
        {
            "labels/a.txt": f"0 {YOLO_EAR}",
            "labels/b.txt": f"0 {YOLO_EAR}",
            "data.yaml": "names: [ear]\ntrain: images\nval: images\ntest: /home/me/set/held.txt",
            "held.txt": "./images/b.jpg",
        },
    ],
)
def test_stated_splits_are_kept(build, labels):
    dataset = build({"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, **labels})
    assert by_split(dataset) == {"train": {"images/a.jpg": 1}, "test": {"images/b.jpg": 1}}


@pytest.mark.parametrize(
    ("own", "orphan"),
    [
        ({"ann/a.txt": f"0 {YOLO_EAR}"}, {"bob/a.txt": f"0 {YOLO_EAR}\n0 .5 .5 .1 .1"}),
        ({"labels/ann/a.xml": voc()}, {"labels/gone/a.xml": voc(box=HEAD)}),
        ({"ann/l.json": coco()}, {"bob/l.json": coco(box=[1, 1, 9, 9])}),
    ],
)
def test_a_label_never_lands_on_a_namesake(build, own, orphan):
    dataset = build({"ann/a.jpg": PHOTO, "bob/b.jpg": PHOTO, **own, **orphan})
    np.testing.assert_allclose(examples(dataset)[0]["ears"], [EAR], atol=1e-4)
    assert f"{next(iter(orphan))} labels a." in problems(dataset)


def test_each_folder_has_its_own_class_list_and_accents_match_in_any_form(build):
    files = {"s1/Jose\u0301.jpg": PHOTO, "s1/Jos\u00e9.txt": f"0 {YOLO_EAR}", "s1/classes.txt": "ear\nhead"}
    files |= {"s2/b.jpg": PHOTO, "s2/b.txt": f"1 {YOLO_EAR}\n0 .3 .5 .6 1", "s2/classes.txt": "head\near"}
    np.testing.assert_allclose([example["ears"] for example in examples(build(files))], [[EAR], [EAR]], atol=1e-4)


def test_label_studio_states_the_stored_size_of_a_turned_photo(build):
    labels = json.loads(coco(size=(50, 100))) | {"info": {"contributor": "Label Studio"}}
    files = {"a.jpg": encode(noise(100, 50), "JPEG", 6), "b.jpg": PHOTO, "result.json": json.dumps(labels)}
    assert examples(build(files))[0]["ears"].tolist() == [EAR]


@pytest.mark.parametrize(
    "labels",
    [
        {"l.json": coco().replace('"bbox"', '"iscrowd": 1, "bbox"')},
        {"a.xml": voc().replace("</name>", "</name><difficult>1</difficult>")},
    ],
)
def test_a_crowd_is_neither_an_ear_nor_background(build, labels):
    dataset = build({"a.jpg": PHOTO, **labels}, "ear_boxes")
    (example,) = examples(dataset)
    assert (example["ears"].tolist(), example["ignored"].tolist()) == ([], [EAR])
    found = Outcome(example["ears"], np.array([[12, 22, 20, 30.0], HEAD]), np.ones(2))
    assert found.outside(example["ignored"]).boxes.tolist() == [HEAD]
    *_, ignored = next(detector_inputs.scene_stream([dataset], 192, Share(1), False, scenes.PLAIN).as_numpy_iterator())
    assert ignored[..., Region.EAR].sum() == 36 and ignored[7, [4, 19], Region.EAR].any()


def test_a_build_of_private_photos_is_private(build, tmp_path):
    write_files(tmp_path / "source", yolo_files())
    (tmp_path / "source/a.jpg").chmod(0o600)
    assert os.stat(build({}).builder.data_path).st_mode & 0o777 == 0o700
