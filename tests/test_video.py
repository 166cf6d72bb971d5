import struct

import cv2
import numpy as np
import pytest
from helpers import HOPPER, HOPPER_EARS, iou, run_cli

import earkit
from earkit.core.images import read_image
from earkit.core.video import VideoWriter


def write_video(path, frames, rate=10):
    writer = VideoWriter(str(path), rate, frames[0])
    for frame in frames:
        writer.write(frame)
    writer.close()
    return path


@pytest.fixture(scope="module")
def portrait():
    return read_image(HOPPER)


def test_a_line_per_frame_in_order_and_an_annotated_video(tmp_path, portrait):
    (tmp_path / "in").mkdir()
    video = write_video(tmp_path / "in/clip 100%d é.MP4", [portrait] * 4 + [portrait * 0] * 3)
    (tmp_path / "in/photo.jpg").write_bytes(HOPPER.read_bytes())
    status, lines = run_cli(
        "detect", tmp_path / "in", "--every=2", "--draw", tmp_path / "out", "--crops", tmp_path / "out"
    )
    assert status == 0
    assert [(line.get("frame"), line.get("seconds"), len(line["ears"])) for line in lines] == [
        *[(0, 0, 2), (2, 0.2, 2), (4, 0.4, 0), (6, 0.6, 0)],
        (None, None, 2),
    ]
    assert lines[1]["image"] == str(video) and lines[1]["ears"][0]["crop"].endswith("_frame2_ear1.png")
    drawn = earkit.Video(lines[0]["drawing"])
    assert (drawn.length, drawn.rate) == (4, 5)
    x0, y0, _, y1 = lines[0]["ears"][0]["box"]
    red, green, _ = next(drawn.frames()).pixels[round((y0 + y1) / 2), round(x0)].astype(int)
    assert green > red + 40


def test_a_phones_rotated_video_comes_out_upright(tmp_path, portrait):
    video = write_video(tmp_path / "phone.mp4", [cv2.rotate(portrait, cv2.ROTATE_90_COUNTERCLOCKWISE)] * 2)
    content = bytearray(video.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -(1 << 16), 0)
    video.write_bytes(content)
    line = run_cli("embed", video)[1][0]
    assert (line["width"], line["height"]) == (512, 600)
    assert max(iou(ear["box"], HOPPER_EARS[0]) for ear in line["ears"]) > 0.6


def test_identify_names_frames_and_enroll_leaves_videos_alone(tmp_path, portrait):
    (tmp_path / "photo.jpg").write_bytes(HOPPER.read_bytes())
    video, gallery = write_video(tmp_path / "clip.mp4", [portrait] * 2), f"--gallery={tmp_path}/people.db"
    assert [line["added"] for line in run_cli("enroll", gallery, "--name=Grace", tmp_path)[1]] == [2]
    assert [line["ears"][0]["name"] for line in run_cli("identify", gallery, video)[1]] == ["Grace"] * 2


def test_a_bad_video_is_named_and_keeps_the_frames_before_its_end(tmp_path):
    frames = list(np.random.default_rng(0).integers(0, 256, (20, 64, 64, 3), np.uint8))
    content = write_video(tmp_path / "a.avi", frames).read_bytes()
    (tmp_path / "a.avi").write_bytes(content[: len(content) // 2])
    (tmp_path / "b.mp4").write_text("no video")
    status, (*read, cut, text, missing, photo) = run_cli("detect", tmp_path, tmp_path / "gone.mov", HOPPER)
    assert status == 1 and [line["frame"] for line in read] == list(range(len(read))) != []
    assert cut == {"image": str(tmp_path / "a.avi"), "error": f"the video ends early, at frame {len(read)} of 20"}
    assert text["error"].startswith("not a video") and missing["error"] == "no such file or directory"
    assert len(photo["ears"]) == 2
