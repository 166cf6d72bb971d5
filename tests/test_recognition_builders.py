import dataclasses
import functools
import json

import cv2
import numpy as np
import pytest
from helpers import HOPPER, encode, examples, noise, problems

import earkit
from earkit.core.images import read_image
from earkit.core.limits import SHIPPED_EXPORT
from earkit.data.roster import Roster
from earkit.runtime.exports import read_description

CROP = encode(noise(20, 30))
OWN = "ear_identities,cropped=yes"


def column(dataset, key):
    return [value.decode() if isinstance(value := example[key], bytes) else value for example in examples(dataset)]


@pytest.mark.parametrize(
    "files",
    [
        {"ann/1.png": CROP, "bo b/1.png": CROP},
        {"all/train/ann/left/1.PNG": CROP, "all/train/bo b/1.png": CROP},
        {"gallery/ann/1.png": CROP, "probe/bo b/1.png": CROP},
        {"set/2023/ann/1.png": CROP, "set/2024-05/bo b/1.png": CROP},
        {"x/1.png": CROP, "x/2.png": CROP, "list.csv": "image,subject\nx/1.png,ann\nx/2.png,bo b\n"},
        {
            "1.png": CROP,
            "2.png": CROP,
            "L.CSV": '\ufeffOur ears\r\n\r\nPerson; File name\r\nann ;C:\\x\\1.JPG\r\n;\r\n"bo b";2',
        },
    ],
)
def test_folders_and_lists_give_the_same_people(build, files):
    dataset = build(files, OWN)
    assert (column(dataset, "subject"), problems(dataset)) == (["ann", "bo b"], "")


def test_a_list_gives_what_else_it_knows_and_bad_rows_are_named(build):
    rows = "image,subject,side,frame,occlusion\n1.png,ann,L,7,yes\n2.png,bob,up,,\n3.png,,,,\n9.png,cy,,,\n1.png,di,,,"
    dataset = build({"1.png": CROP, "2.png": CROP, "3.png": CROP, "list.csv": rows}, OWN)
    assert [column(dataset, key) for key in ("side", "frame", "occlusion")] == [["left"], [7], [1]]
    for message in (
        "line 3: expected the side",
        "line 4: expected a subject",
        "no such photo",
        "already listed as ann",
    ):
        assert message in problems(dataset)


def test_the_detector_cuts_the_ear_out_of_a_whole_photo(build):
    dataset = build({"ann/1.jpg": HOPPER.read_bytes(), "bob/wall.png": CROP}, "ear_identities")
    result = earkit.detect(HOPPER)
    stored = read_image(examples(dataset)[0]["image"])
    assert np.abs(stored.astype(int) - result.crop(result.ears_of_one_person()[0])).mean() < 3
    assert problems(dataset) == "bob/wall.png: no ear was found"


def test_earvn_takes_the_person_from_the_folder(build):
    files = {"Images/001.A/002 (1).jpg": CROP, "Images/008.B/008 (1).jpg": CROP, "stray.jpg": CROP}
    assert column(build(files, "earvn"), "subject") == ["001"]
    validation = build({}, "earvn,split=validation")
    assert column(validation, "subject") == ["008"] and "stray.jpg" in problems(validation)


def test_ami_knows_that_back_is_the_other_ear(build):
    files = {f"{person}_{pose}_ear.jpg": HOPPER.read_bytes() for person in ("028", "029") for pose in ("back", "left")}
    assert column(build(files, "ami"), "side") == ["left", "right"]
    assert column(build({}, "ami,split=validation"), "file_name") == ["029_left_ear.jpg"]


def test_iitd_reads_the_raw_photos(build):
    dataset = build(
        {"raw/012_3.bmp": encode(read_image(HOPPER), "BMP"), "processed/221/012_3.bmp": CROP}, "iitd,split=validation"
    )
    assert (column(dataset, "subject"), column(dataset, "frame"), problems(dataset)) == (["012"], [3], "")


def test_awe_reads_its_annotations_and_reports_a_missing_crop(build):
    ears = {stem: {"file": f"{stem}.png", "d": "l", "overlap": 2} for stem in ("01", "05")}
    annotations = json.dumps({"data": ears, "gender": "f", "ethnicity": 3})
    dataset = build({"awe/034/01.png": CROP, "awe/034/annotations.json": annotations}, "awe,split=test")
    values = [column(dataset, key)[0] for key in ("subject", "side", "occlusion", "gender", "ethnicity")]
    assert values == ["034", "left", 2, "female", "South Asian"]
    assert "034/05: listed, but there is no such photo" in problems(dataset)


@functools.cache
def portrait(with_bystander=False):
    """Its left ear is widened, so that it does not count as edge-on."""
    pixels = read_image(HOPPER)[:450]
    pixels = np.hstack([pixels[:, :300], cv2.resize(pixels[:, 300:], None, fx=1.4, fy=1)])
    if with_bystander:
        bystander = cv2.resize(pixels[40:380, 110:450], (450, 450))
        pixels = np.hstack([bystander, pixels, np.zeros_like(bystander)])
    return encode(pixels, "JPEG")


def test_lfw_takes_the_person_in_the_middle_and_the_side_from_its_place(build):
    files = {"lfw/Al_B/Al_B_0001.jpg": portrait(), "lfw/Al_B/Al_B_0002.jpg": portrait(with_bystander=True)}
    dataset = build(files | {"lfw/Cy/Cy_0001.jpg": CROP}, "lfw_ears")
    assert (column(dataset, "subject"), column(dataset, "side")) == (["al_b"] * 2, ["left"] * 2)
    alone, accompanied = (len(read_image(crop["image"])) for crop in examples(dataset))
    assert accompanied == pytest.approx(alone, rel=0.12) and "no ear was found" in problems(dataset)


def test_someone_in_lfw_and_cfp_is_one_class_and_on_one_side_of_the_split(build):
    names = ["Al B.", *["Other"] * 449, "Val Idation", *["Other"] * 49]
    files = {f"Data/Images/{number}/profile/01.jpg": portrait() for number in ("001", "002", "451")}
    cfp = build(files | {"Data/list_name.txt": "\r\n".join(names)}, "cfp")
    lfw = build({f"{name}/{name}_0001.jpg": portrait() for name in ("Al_B", "Val_Idation")}, "lfw_ears", "lfw")
    roster = Roster([cfp, lfw], [build({}, "cfp,split=validation")])

    def classes(index, dataset):
        return [int(roster.class_of({**example, "dataset": index})) for example in examples(dataset)]

    assert (classes(0, cfp), classes(1, lfw), roster.populations) == ([0, 1], [0, -1], [0, 0])


@pytest.mark.parametrize(
    ("builder", "names", "expected"),
    [
        ("kdef", ["AF01/AF01AFFL.JPG", "BF01/bf01nehr.jpg", "AM28/AM28AFS.JPG"], ["F01 left", "F01 right"]),
        ("london", ["a/001_07.jpg", "b/001_10.jpg", "c/113_03.jpg"], ["001 left", "001 right"]),
        (
            "pointing04",
            ["Front/personne01146+0+0.jpg", "Person02/person02101-60-90.jpg", "Personne01/personne01152+0+90.jpg"],
            ["02 right", "01 left"],
        ),
    ],
)
def test_studio_sets_name_the_person_and_the_side(build, builder, names, expected):
    dataset = build(dict.fromkeys(names, portrait()), builder)
    assert list(map(" ".join, zip(column(dataset, "subject"), column(dataset, "side"), strict=True))) == expected
    assert problems(dataset) == ""


def test_london_reads_its_list_of_people(build):
    table = "face_id,face_age,face_gender,face_eth\n1,24,female,white\n"
    dataset = build({"001_01.jpg": portrait(), "london_faces_info.csv": table}, "london")
    assert (column(dataset, "gender"), column(dataset, "ethnicity")) == (["female"], ["white"])


@pytest.mark.parametrize(
    "builder", ["earvn", "ami", "iitd", "awe", "ear_identities", "lfw_ears", "cfp", "kdef", "london", "pointing04"]
)
def test_another_layout_says_what_was_expected(build, builder):
    with pytest.raises(earkit.EarkitError, match=r"expected .*; found 1 files, such as photo\.png"):
        build({"photo.png": CROP}, builder)


def test_crops_are_cut_again_by_another_detector_or_search(build, monkeypatch):
    first = build({"a/1.jpg": HOPPER.read_bytes(), "b/1.jpg": HOPPER.read_bytes()}, "ear_identities").builder.data_path
    other = dataclasses.replace(read_description(SHIPPED_EXPORT), detector_fingerprint="other")
    monkeypatch.setattr("tfds_builders.recognition_builder.read_description", lambda folder: other)
    assert build({}, "ear_identities").builder.data_path != first
