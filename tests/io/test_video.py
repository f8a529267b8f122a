import io
import json
from pathlib import Path

import av
import numpy as np
import pytest
from footage import RGB, number_of, numbered, write_video

import cvfit
from cvfit.io.images.video import read as video

CODECS = {
    "reordered.mp4": {"g": 12},
    "open_groups.mp4": {"g": 12, "x264-params": "open-gop=1:b-adapt=0"},
    "gradual_refresh.mp4": {"g": 12, "x264-params": "intra-refresh=1:bframes=0"},
    "a.mkv": {"g": 12},
    "a.ts": {"g": 12},
    "reordered.avi": {"g": 12},
    "interlaced.ts": {"g": 12, "flags": "+ildct"},
    "hevc.mov": {"codec": "libx265", "g": 12, "x265-params": "log-level=0"},
    "mpeg4.avi": {"codec": "mpeg4", "g": 12},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "a.mpg": {"codec": "mpeg2video", "g": 12, "bf": 2},
    "vp9.webm": {"codec": "libvpx-vp9", "g": 12, "deadline": "realtime"},
    "a.wmv": {"codec": "wmv2", "g": 12},
}


def seen(path, **options):
    return [(number_of(frame), time) for time, frame in cvfit.read_frames(path, times=True, **options)]


def timed(numbers):
    return [(k, pytest.approx(k / 25)) for k in numbers]


@pytest.mark.parametrize("name", CODECS)
def test_any_start_gives_the_frames_of_a_whole_pass(tmp_path, rng, name):
    path = write_video(tmp_path / name, frames=150, **CODECS[name])
    assert seen(path) == timed(range(150))
    for start in (1, 149, *rng.integers(10, 149, 6), *range(117, 125)):
        assert seen(path, frames=slice(start, start + 5, 2)) == timed(range(start, min(start + 5, 150), 2))
    with pytest.raises(ValueError, match="no frame 150"):
        seen(path, frames=slice(150, None))


def test_seeking_in_a_video_that_ends_before_its_first_frame_is_out(tmp_path):
    assert seen(write_video(tmp_path / "a.mp4", frames=3), frames=slice(1, None)) == timed([1, 2])


@pytest.mark.parametrize(("name", "most_read"), [("reordered.mp4", 100), ("mjpeg.avi", 50), ("a.mkv", 251)])
def test_a_late_frame_is_sought(tmp_path, monkeypatch, name, most_read):
    def counting(function, tally):
        return lambda *given: (tally.append(item) or item for item in function(*given))

    path, decoded, read = write_video(tmp_path / name, frames=250, **CODECS[name]), [], []
    monkeypatch.setattr(video, "decoded", counting(video.decoded, decoded))
    monkeypatch.setattr(video.seeking, "_counted", counting(video.seeking._counted, read))
    assert seen(path, frames=slice(240, None)) == timed(range(240, 250))
    assert (10 <= len(decoded) < 40, len(read) <= most_read) == (True, True)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_uneven_times_and_a_late_start(tmp_path, rng, suffix):
    stamps = 250 + np.cumsum(rng.integers(1, 6, 120))
    path = write_video(tmp_path / f"a.{suffix}", frames=120, stamps=stamps.tolist(), g=10)
    expected = [(k, pytest.approx((stamp - stamps[0]) / 25)) for k, stamp in enumerate(stamps)]
    assert (seen(path), seen(path, frames=slice(100, None))) == (expected, expected[100:])


def test_a_trimmed_file_begins_where_players_do(tmp_path):
    path = write_video(tmp_path / "a.mp4", frames=130, stamps=range(-7, 123), g=20)
    expected = [(k + 7, time) for k, time in timed(range(123))]
    assert (seen(path), seen(path, frames=slice(110, None))) == (expected, expected[110:])


def test_a_stream_may_begin_between_key_frames(tmp_path):
    data = write_video(tmp_path / "a.ts", frames=100, g=12).read_bytes()
    (tmp_path / "a.ts").write_bytes(data[188 * (len(data) // 188 // 5) :])
    whole = seen(tmp_path / "a.ts")
    assert whole == [(k, pytest.approx((k - whole[0][0]) / 25)) for k in range(whole[0][0], 100)]
    assert seen(tmp_path / "a.ts", frames=slice(50, None)) == whole[50:]


def test_two_joined_recordings_are_one_video(tmp_path):
    path = write_video(tmp_path / "a.ts", frames=60, g=12)
    path.write_bytes(2 * path.read_bytes())
    outcomes = list(cvfit.run_batch(path, number_of))
    assert len(outcomes) == 120
    assert sum(outcome.result == outcome.frame % 60 for outcome in outcomes) >= 119  # The seam may count as damage.
    assert seen(path, frames=slice(100, None)) == [(k - 60, time) for k, time in timed(range(100, 120))]


def test_a_piped_file_and_longer_sound_are_whole(tmp_path):
    class Pipe(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            return file.write(data)

    def add_sound(stream):
        sound = stream.container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), "i2"), layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        stream.container.mux(sound.encode(silence))

    for kind in ("avi", "matroska"):
        with (tmp_path / "piped").open("wb") as file:
            write_video(Pipe(), "mpeg4", format=kind)
        assert seen(tmp_path / "piped") == timed(range(40))
    assert seen(write_video(tmp_path / "a.mkv", prepare=add_sound)) == timed(range(40))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_turns_and_mirrors_are_as_players_show_them(tmp_path, quarters, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)  # anticlockwise, and then the flip

    shown = np.rot90(numbered(5), quarters)[:, :: -1 if mirrored else 1]
    frame = cvfit.read_image(write_video(tmp_path / "a.mp4", frames=[numbered(5)], prepare=prepare, crf=5))
    assert np.abs(frame - shown.astype(int)).mean() < 4


def test_tags_in_another_encoding(tmp_path):
    path = write_video(tmp_path / "a.avi", "mpeg4", 3, prepare=lambda s: s.container.metadata.update(title="Pr_fung"))
    path.write_bytes(path.read_bytes().replace(b"Pr_fung", "Prüfung".encode("cp1252")))
    assert seen(path) == timed(range(3))


def test_depth_is_kept(tmp_path):
    deep = RGB.astype(np.uint16) * 255 + 3
    for frame, pixels in ((deep[..., 0], "gray16le"), (deep, "gbrp16le"), (RGB[..., 0], "gray"), (RGB, "bgra")):
        path = write_video(tmp_path / "a.mkv", "ffv1", [np.ascontiguousarray(frame)], pixels=pixels)
        np.testing.assert_array_equal(cvfit.read_image(path), frame, strict=True)
    frame = cvfit.read_image(write_video(tmp_path / "a.mkv", "ffv1", [deep], pixels="yuv444p10le"))
    assert np.abs(frame - deep.astype(int)).mean() < 256


def spoil(path, frame, kept):
    """Overwrite a frame's data, after this share of it."""
    with av.open(path) as container:
        content = bytes(sorted((p for p in container.demux() if p.size), key=lambda packet: packet.pts)[frame])
    keep = int(kept * len(content))
    path.write_bytes(path.read_bytes().replace(content, content[:keep].ljust(len(content), b"\0")))


@pytest.mark.parametrize(("codec", "pixels"), [("libx265", "gray"), ("qtrle", "rgb24")])
def test_drawing_on_a_frame_spoils_no_later_one(tmp_path, codec, pixels):
    options = {"x265-params": "log-level=0"} if codec == "libx265" else {}
    path, numbers = (
        write_video(tmp_path / "a.mov", codec, [numbered(k, (64, 128)) for k in range(30)], pixels=pixels, **options),
        [],
    )
    for frame in cvfit.read_frames(path):
        numbers.append(number_of(frame))
        frame[:] = 99
    assert numbers == [*range(30)]


@pytest.mark.parametrize(("space", "full"), [("ITU709", False), ("ITU709", True), ("ITU601", False)])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, space, full):
    colour, scale = np.full((32, 32, 3), (200, 40, 90), np.uint8), 2 if full else 1
    frame = av.VideoFrame.from_ndarray(colour).reformat(format="yuv444p", dst_colorspace=space, dst_color_range=scale)
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "0"}, width=32, height=32, pix_fmt="yuv444p")
        stream.codec_context.colorspace, stream.codec_context.color_range = frame.colorspace, scale
        container.mux(stream.encode(frame) + stream.encode())
    assert np.abs(cvfit.read_image(tmp_path / "a.mkv") - colour.astype(int)).max() <= 2


@pytest.mark.parametrize("name", ["mjpeg.avi", "mpeg4.avi", "reordered.mp4", "a.mkv"])
@pytest.mark.parametrize(("bad", "kept"), [(17, 0), (38, 0), (39, 0), (17, 0.5)])
def test_a_damaged_frame_is_one_error(tmp_path, name, bad, kept):
    spoil(path := write_video(tmp_path / name, **CODECS[name]), bad, kept)
    outcomes = list(cvfit.run_batch(path, number_of))
    assert [outcome.status for outcome in outcomes] == ["error" if k == bad else "ok" for k in range(40)]
    assert all(outcome.result == outcome.frame for outcome in outcomes if not outcome.reason)
    assert sum(not outcome.reason for outcome in outcomes) >= 25
    frames = cvfit.read_frames(path, frames=slice(bad, None))
    with pytest.raises(ValueError, match=f"frame {bad} is damaged"):
        next(frames)
    assert len(list(frames)) == 39 - bad


def test_rows_have_a_time_only_beside_a_video(cli):
    write_video(
        "a.mp4", frames=[np.ascontiguousarray(cvfit.read_image("images/part.png")[:300, :400, None].repeat(3, 2))] * 4
    )
    assert "time" not in cli("fit", "images/part.png").rows[0]
    assert [row["time"] for row in cli("fit", "images/part.png", "a.mp4", "--frames", "::3").rows] == [
        "",
        "0.0",
        "0.12",
    ]
    Path("a.mp4").rename("clip")
    assert json.loads(cli("fit", "clip", "--frames", 2, "--format", "jsonl").out)["time"] == 0.08
    for name in ("images/part.png", "clip", "images/form.png"):
        assert "earlier version" not in cli("fit", name, "--out", "out").err
    assert [line.rpartition(",")[2] for line in Path("out/lines.csv").read_text().split()][:4] == [
        "time",
        "",
        "0.0",
        "0.04",
    ]


def test_rows_say_whether_they_may_show_damage(cli):
    spoil(write_video(Path("a.avi"), **CODECS["mpeg4.avi"]), 17, 0)
    flags = {int(row["frame"]): row["near_damage"] for row in cli("detect", "a.avi").rows}
    assert flags == {k: str(int(17 < k < 24)) for k in range(40) if k != 17}


@pytest.mark.parametrize("frames", ["-5:", "-1", ":-10"])
def test_frames_do_not_count_from_the_end(cli, frames):
    assert cli("fit", "images/part.png", f"--frames={frames}").status == 2


@pytest.mark.parametrize("name", ["mjpeg.avi", "mpeg4.avi", "a.mkv", "a.ts"])
def test_a_cut_video_gives_no_partial_frame(tmp_path, rng, name):
    data = (path := write_video(tmp_path / name, **CODECS[name] | {"bf": 0})).read_bytes()
    whole = list(cvfit.read_frames(path))
    for size in rng.integers(len(data) // 2, len(data) * 9 // 10, 5) | 1:
        path.write_bytes(data[:size])
        *good, last = cvfit.run_batch(path, np.copy)
        assert (last.status, "truncated" in last.reason) == ("error", True)
        assert good and np.array_equal([outcome.result for outcome in good], whole[: len(good)])
