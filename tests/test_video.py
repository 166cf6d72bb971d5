import resource
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers import HOPPER, HOPPER_EARS, iou, noise, run_cli, run_module

import earkit
from earkit.core.images import read_image
from earkit.core.video_writer import VideoWriter


def write_video(path, frames, rate=10, times=None, sound_seconds=0, codec="libx264", matrix=None, **options):
    """`times` are in milliseconds, and `matrix` is the display matrix's a, b, c and d."""
    with av.open(f"file:{path}", "w", options=options) as container:
        video = container.add_stream(codec, rate)
        video.height, video.width = frames[0].shape[:2]
        video.codec_context.time_base = Fraction(1, 1000) if times else Fraction(1, rate)
        sound = container.add_stream("aac", 48_000, layout="mono") if sound_seconds else None
        for time, pixels in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = time, video.codec_context.time_base
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if sound:
            wave = np.sin(np.arange(48_000 * sound_seconds, dtype=np.float32) / 20)
            tone = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
            tone.sample_rate, tone.pts = 48_000, 0
            container.mux(sound.encode(tone) + sound.encode(None))
    if matrix:
        content, (a, b, c, d) = bytearray(path.read_bytes()), (value << 16 for value in matrix)
        start = content.index(b"tkhd") + 44
        content[start : start + 20] = struct.pack(">5i", a, b, 0, c, d)
        path.write_bytes(content)
    return path


def moving(count):
    return [np.roll(cv2.resize(noise(24, 16), (96, 64)), 3 * number, axis=1) for number in range(count)]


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
    on_its_side = cv2.rotate(portrait, cv2.ROTATE_90_COUNTERCLOCKWISE)
    video = write_video(tmp_path / "phone.mp4", [on_its_side] * 2, matrix=(0, 1, -1, 0))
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
    content = write_video(tmp_path / "a.avi", frames, codec="mpeg4").read_bytes()
    (tmp_path / "a.avi").write_bytes(content[: len(content) // 2])
    (tmp_path / "b.mp4").write_text("no video")
    status, (*read, cut, text, missing, photo) = run_cli("detect", tmp_path, tmp_path / "gone.mov", HOPPER)
    assert status == 1 and [line["frame"] for line in read] == list(range(len(read))) != []
    assert cut == {"image": str(tmp_path / "a.avi"), "error": f"the video ends early, at frame {len(read)} of 20"}
    assert text["error"].startswith("not a video") and missing["error"] == "no such file or directory"
    assert len(photo["ears"]) == 2


@pytest.mark.parametrize("matrix", [m for s in (1, -1) for t in (1, -1) for m in ((s, 0, 0, t), (0, s, t, 0))])
def test_each_point_shows_where_the_display_matrix_puts_it(tmp_path, matrix):
    stored, (a, b, c, d) = np.zeros((64, 96, 3), np.uint8), matrix
    stored[8:16, 64:72] = 255
    shown = next(earkit.Video(write_video(tmp_path / "a.mp4", [stored], matrix=matrix)).frames()).pixels
    x, y = 67.5 - 47.5, 11.5 - 31.5
    from_centre = np.argwhere(shown[..., 0] > 128).mean(axis=0) - (np.array(shown.shape[:2]) - 1) / 2
    np.testing.assert_allclose(from_centre, [b * x + d * y, a * x + c * y], atol=1)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".MTS"])
def test_a_variable_rate_and_a_longer_sound_are_no_damage(tmp_path, suffix):
    times = [0, 40, 80, 600, 640, 1500]
    video = write_video(tmp_path / f"a{suffix}", moving(6), 25, times, sound_seconds=3)
    status, lines = run_cli("detect", tmp_path)
    assert status == 0 and lines[0]["image"] == str(video)
    assert [line["seconds"] - lines[0]["seconds"] for line in lines] == pytest.approx(np.divide(times, 1000), abs=0.002)


def test_a_video_trimmed_without_encoding_is_whole(tmp_path):
    with av.open(write_video(tmp_path / "a.mp4", moving(30))) as source, av.open(tmp_path / "b.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.dts is not None:
                skipped = round(2 / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - skipped, packet.dts - skipped, stream
                target.mux(packet)
    assert [frame.seconds for frame in earkit.Video(tmp_path / "b.mp4").frames()] == [n / 10 for n in range(10)]


@pytest.mark.parametrize("damage", ["cut", "hole"])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_damage_in_the_last_tenth_is_reported(tmp_path, suffix, damage):
    frames, options = (
        [noise(96, 64, seed) for seed in range(100)],
        {"movflags": "faststart"} if suffix == ".mp4" else {},
    )
    video = write_video(tmp_path / f"a{suffix}", frames, **options)
    content = video.read_bytes()
    start, size = len(content) * 95 // 100, len(content) // 50
    video.write_bytes(content[:start] + (b"" if damage == "cut" else bytes(size) + content[start + size :]))
    status, (*lines, last) = run_cli("detect", video, "--every=10")
    assert status == 1 and len(lines) >= 9 and last["error"].startswith("the video")


def test_a_drawn_video_keeps_its_sound_and_times_in_a_browsers_codecs(tmp_path):
    times = [0, 40, 600, 640]
    video = write_video(tmp_path / "a.mkv", moving(4), 25, times, sound_seconds=1)
    _, lines = run_cli("detect", video, "--draw", tmp_path / "out")
    with av.open(lines[0]["drawing"]) as drawn:
        assert [stream.codec_context.name for stream in drawn.streams] == ["h264", "aac"]
        sound = np.hstack([frame.to_ndarray()[0] for frame in drawn.decode(audio=0)])
    assert len(sound) == pytest.approx(48_000, rel=0.1) and sound.std() > 0.3
    seconds = [frame.seconds for frame in earkit.Video(lines[0]["drawing"]).frames()]
    assert seconds == pytest.approx([line["seconds"] for line in lines], abs=0.03)


def test_an_odd_size_is_drawn(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4", 10, noise(33, 21))
    writer.write(noise(33, 21), 0)
    writer.close()
    assert next(earkit.Video(tmp_path / "a.mp4").frames()).pixels.shape == (22, 34, 3)


def test_a_full_disk_is_an_error_and_leaves_no_part_of_a_file(tmp_path):
    video = write_video(tmp_path / "a.mp4", [noise(96, 64, seed) for seed in range(30)])

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    done = run_module("earkit", "detect", HOPPER, video, "--draw", tmp_path / "out", preexec_fn=little_room)
    assert "could not be written" in done.stdout.splitlines()[0]
    assert done.returncode == 2 and "could not be written" in done.stderr and not list((tmp_path / "out").iterdir())


def test_frames_stored_out_of_order_get_their_times_in_order(tmp_path):
    video = earkit.Video(write_video(tmp_path / "a.avi", moving(20)))
    assert [frame.seconds for frame in video.frames()] == [number / 10 for number in range(20)]
