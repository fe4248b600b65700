"""Each awkward video must give the frames that a player shows."""

from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps
from support.videos import write_video

from roughcount.errors import InputError
from roughcount.inputs.discovery import Kind, discover
from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.photos import open_photo
from roughcount.inputs.video.decoding import Video

SCENE = draw_scene(20, size=(320, 240)).image


def frames(path):
    with Video(path) as video:
        return list(video.frames())


def error(frame, twin):
    return np.abs(np.array(frame.image().convert("L"), float) - twin.convert("L")).mean()


def add_track(container, size, codec="libx264", pixels="yuv420p", rate=5, **options):
    track = container.add_stream(codec, rate=rate, options=options)
    encoder = track.codec_context
    encoder.width, encoder.height = size
    encoder.pix_fmt, encoder.bit_rate, encoder.gop_size = pixels, 2_000_000, 5
    return track


def encode(container, track, pictures):
    for picture in pictures:
        container.mux(track.encode(av.VideoFrame.from_image(picture)))
    container.mux(track.encode())


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_whole_display_matrix_applies(tmp_path, degrees, mirrored):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        track = add_track(container, SCENE.size)
        track.set_display_rotation(degrees, hflip=mirrored)
        encode(container, track, [SCENE])
    turned = SCENE.rotate(degrees, expand=True)
    assert error(frames(tmp_path / "a.mp4")[0], ImageOps.mirror(turned) if mirrored else turned) < 4


def test_fields_are_not_left_combed(tmp_path):
    woven = np.array(SCENE)
    woven[1::2] = np.roll(woven, 6, axis=1)[1::2]
    with av.open(str(tmp_path / "a.mts"), "w") as container:
        track = add_track(container, SCENE.size, x264opts="tff=1")
        encode(container, track, [Image.fromarray(woven)] * 2)

    def combing(image):
        return np.abs(np.diff(np.array(image, float), axis=0)).mean()

    assert combing(woven) > 2 * combing(SCENE)
    assert combing(frames(tmp_path / "a.mts")[0].image()) < 1.2 * combing(SCENE)


@pytest.mark.parametrize(("default", "width"), [(None, 320), (1, 160)])
def test_the_default_track_is_read_or_else_the_largest(tmp_path, default, width):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        pictures = [SCENE.reduce(4), SCENE.reduce(2), SCENE]
        tracks = [add_track(container, each.size) for each in pictures]
        for index, track in enumerate(tracks):
            # Without any, the muxer would make the first the default.
            track.disposition = av.stream.Disposition.default if default in (None, index) else 0
        for track, picture in zip(tracks, pictures, strict=True):
            encode(container, track, [picture])
    assert frames(tmp_path / "a.mkv")[0].image().width == width


def test_a_rare_colour_matrix_keeps_its_brightness(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(str(path), "w") as container:
        encode(container, add_track(container, SCENE.size, x264opts="colormatrix=YCgCo"), [SCENE])
    assert error(frames(path)[0], SCENE) < 4


@pytest.mark.parametrize(
    ("form", "codec", "pixels"),
    [
        ("h264", "libx264", "yuv420p"),
        ("mjpeg", "mjpeg", "yuvj420p"),
        ("mxf", "mpeg2video", "yuv420p"),
        ("mp4", "libx264", "yuv420p"),
        ("yuv4mpegpipe", "wrapped_avframe", "yuv420p"),
    ],
)
def test_content_says_what_is_a_video(tmp_path, form, codec, pixels):
    path = tmp_path / "export.001"
    with av.open(str(path), "w", form) as container:
        encode(container, add_track(container, SCENE.size, codec, pixels, rate=25), [SCENE] * 6)
    assert [item.kind for item in discover([path, tmp_path])] == [Kind.VIDEO] * 2
    assert [each.time for each in frames(path)] == pytest.approx(np.arange(6) / 25)


def test_what_ffmpeg_merely_can_draw_is_no_video(tmp_path):
    (tmp_path / "notes.txt").write_text("notes\n" * 500)
    (tmp_path / "data.bin").write_bytes(np.random.default_rng(0).bytes(8000))
    SCENE.save(tmp_path / "photo.thm", "JPEG")
    SCENE.save(tmp_path / "icon.ico")
    SCENE.save(tmp_path / "a.gif", append_images=[SCENE.rotate(9 * n) for n in range(1, 5)])
    assert [item.kind for item in discover([tmp_path])] == [Kind.PHOTO]
    assert {item.kind for item in discover(tmp_path.iterdir())} == {Kind.PHOTO}


def test_a_video_given_as_a_photo_points_to_stream(tmp_path):
    with pytest.raises(InputError, match=r"a video; `counter\.stream`"):
        open_photo(write_video(tmp_path / "a.mp4", [SCENE]))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv", ".asf", ".ts", ".avi"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with av.open(str(path), "w") as container:
        track = add_track(container, SCENE.size, "mpeg4" if suffix in ".asf.avi" else "libx264")
        sound = container.add_stream("mp3", rate=22050, layout="mono")
        encode(container, track, [SCENE] * 5)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 6 * 22050), np.int16), layout="mono")
        silence.sample_rate, silence.pts, silence.time_base = 22050, 0, Fraction(1, 22050)
        container.mux(sound.encode(silence) + sound.encode())
    assert len(frames(path)) == 5


def moving(number):
    return [SCENE.rotate(index) for index in range(number)]


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_recording_may_begin_between_key_frames(tmp_path, codec):
    path = tmp_path / "a.ts"
    with av.open(str(path), "w") as container:
        track = add_track(
            container,
            SCENE.size,
            codec,
            rate=25,
            bf="0",
            sc_threshold="0" if codec == "libx264" else "1000000000",
        )
        packets = [p for each in moving(15) for p in track.encode(av.VideoFrame.from_image(each))]
        container.mux((packets + track.encode())[2:])
    read = frames(path)
    assert len(read) == 10
    assert error(read[0], moving(6)[5]) < error(read[0], moving(5)[4]) / 2


@pytest.mark.parametrize("number", [3, 12])
def test_joined_recordings_run_on(tmp_path, number):
    path = write_video(tmp_path / "a.ts", moving(number))
    path.write_bytes(path.read_bytes() * 2)
    assert [each.time for each in frames(path)] == pytest.approx(np.arange(2 * number) / 5)


@pytest.mark.parametrize("frame", [0, 5, 7])
def test_lost_transport_packets_are_still_damage(tmp_path, frame):
    path = write_video(tmp_path / "a.ts", moving(15))
    with av.open(str(path)) as container:
        lost = [packet.pos for packet in container.demux()][frame] + 188 * 8
    whole = path.read_bytes()
    path.write_bytes(whole[:lost] + whole[lost + 188 * 3 :])
    with pytest.raises(InputError, match="damaged"):
        frames(path)


@pytest.mark.parametrize("spoilt", [slice(0, None), slice(-9000, None)])
def test_a_damaged_first_key_frame_is_reported_and_shifts_no_time(tmp_path, spoilt):
    path = write_video(tmp_path / "a.mp4", moving(15))
    with av.open(str(path)) as container:
        first = next(container.demux())
    content = np.fromfile(path, np.uint8)
    content[first.pos : first.pos + first.size][spoilt] = 0xFF
    content.tofile(path)
    for until, expected in ((0.5, []), (1.5, [1, 1.2, 1.4])):
        times = []
        with Video(path) as video, pytest.raises(InputError, match=r"damaged near 0\.0 s"):
            for frame in video.frames(until=until):
                times.append(frame.time)
        assert times == pytest.approx(expected)


def test_stopping_early_is_not_being_cut_short(tmp_path):
    with Video(write_video(tmp_path / "a.mp4", [SCENE] * 25)) as video:
        assert len(list(video.frames(until=0.5))) == 3


def test_tags_need_not_be_utf8(tmp_path):
    path = write_video(tmp_path / "a.avi", [SCENE], metadata={"title": "cafe-x"})
    path.write_bytes(path.read_bytes().replace(b"cafe-x", b"caf\xe9-x"))
    assert len(frames(path)) == 1


def test_a_name_can_say_when_recording_began(tmp_path):
    with Video(write_video(tmp_path / "ch1_20260501183000.ts", [SCENE] * 3)) as video:
        assert video.started == datetime(2026, 5, 1, 18, 30)
