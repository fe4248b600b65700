import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

from roughcount.errors import InputError
from roughcount.inputs.photos import check_photo, open_photo, photo_size

WIDTH, HEIGHT = 96, 64
_Y, _X = np.mgrid[:HEIGHT, :WIDTH]
RGB = np.dstack([_X * 255 // (WIDTH - 1), _Y * 255 // (HEIGHT - 1), _X + _Y]).astype(np.uint8)
GREY = RGB[..., 0]
NOISE = np.random.default_rng(0).integers(0, 256, RGB.shape, dtype=np.uint8)


def difference(photo, expected):
    assert photo.image.mode == "RGB"
    return np.abs(np.asarray(photo.image, float) - np.atleast_3d(expected)).mean()


def save(image, path, **options):
    if path.suffix == ".heic":
        # Not through Pillow, whose plug-in the reader must register for itself.
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(path, **options)
    else:
        image.save(path, **options)
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


def png_bytes(size, depth, colour_type, rows=b""):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def deep_png(samples):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    return png_bytes((WIDTH, HEIGHT), 16, {2: 4, 3: 2, 4: 6}[samples.shape[2]], rows)


def deep_tiff(samples, order="<", deflate=False, planar=False):
    """Pillow cannot write 16-bit colour."""
    planes = np.moveaxis(samples, 2, 0) if planar else [samples]
    strips = [plane.astype(f"{order}u2").tobytes() for plane in planes]
    strips = [zlib.compress(strip) for strip in strips] if deflate else strips
    *offsets, end = accumulate(map(len, strips), initial=8)
    tags = {256: [WIDTH], 257: [HEIGHT], 258: [16] * 3, 259: [8 if deflate else 1], 262: [2]}
    tags |= {273: offsets, 277: [3], 278: [HEIGHT], 279: [*map(len, strips)], 284: [1 + planar]}
    lists = directory = b""
    for tag, values in tags.items():
        value = values[0] if len(values) == 1 else end + len(lists)
        directory += struct.pack(f"{order}HHII", tag, 4, len(values), value)
        lists += struct.pack(f"{order}{len(values)}I", *values)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, end + len(lists))
    count = struct.pack(f"{order}H", len(tags))
    return header + b"".join(strips) + lists + count + directory + bytes(4)


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.jpg", "RGB", 2),
        ("广场 Ö.JPG", "RGB", 2),
        ("a.jpg", "CMYK", 2),
        ("a.jpg", "L", 2),
        ("a.png", "RGB", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "LA", 0),
        ("a.png", "P", 17),
        ("a.gif", "RGB", 6),
        ("a.bmp", "RGB", 0),
        ("a.tif", "CMYK", 0),
        ("a.tif", "LAB", 2),
        ("a.webp", "RGB", 3),
        ("a.avif", "RGB", 3),
        ("a.heic", "RGB", 3),
    ],
)
def test_each_format_gives_its_rgb_twin(tmp_path, name, mode, tolerance):
    path = save(Image.fromarray(RGB).convert(mode), tmp_path / name)
    twin = np.asarray(Image.fromarray(RGB).convert("L")) if mode in ("L", "LA") else RGB
    photo = open_photo(path)
    assert photo.size == photo_size(path) == check_photo(path) == (WIDTH, HEIGHT)
    assert difference(photo, twin) <= tolerance


@pytest.mark.parametrize("mode", ["RGBA", "RGBa", "LA", "La", "PA"])
def test_transparent_pixels_are_white(mode):
    assert difference(open_photo(Image.new(mode, (4, 4))), 255) == 0


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_grey_is_scaled_by_the_bits_in_use(tmp_path, suffix, bits):
    samples = (GREY / 255 * (2**bits - 1)).round().astype(np.uint16)
    path = save(Image.fromarray(samples), tmp_path / f"a{suffix}")
    assert difference(open_photo(path), GREY) == 0


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ((GREY // 8).astype(np.uint16) * 257, GREY // 8),
        ((GREY // 8).astype(np.uint16) * 256, GREY // 8),
        ((GREY % 2).astype(np.uint16), GREY % 2),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), GREY),
        (GREY.astype(np.int32) * 1000 - 5000, GREY),
        (GREY.astype(np.float32), GREY),
        ((GREY / 255).astype(np.float32), GREY),
        ((GREY / 200).astype(np.float32), GREY),
        (np.where(GREY, GREY / 255, np.nan).astype(np.float32), GREY),
        (np.full(GREY.shape, np.nan, np.float32), 0),
        (np.zeros(GREY.shape, np.uint16), 0),
        (np.full(GREY.shape, 65535, np.uint16), 255),
    ],
)
def test_dark_signed_and_floating_point_samples(tmp_path, samples, expected):
    assert difference(open_photo(save(Image.fromarray(samples), tmp_path / "a.tif")), expected) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    "encode",
    [
        deep_png,
        lambda samples: deep_png(np.dstack([samples, np.full(GREY.shape, 65535)])),
        deep_tiff,
        partial(deep_tiff, order=">"),
        partial(deep_tiff, deflate=True),
        partial(deep_tiff, planar=True),
        partial(deep_tiff, order=">", deflate=True),
    ],
)
def test_deep_colour_is_scaled_by_the_bits_in_use(tmp_path, encode, bits):
    (tmp_path / "a").write_bytes(encode((RGB / 255 * (2**bits - 1)).round()))
    assert difference(open_photo(tmp_path / "a"), RGB) == 0


def test_deep_grey_with_alpha(tmp_path):
    samples = np.dstack([(GREY / 255 * 4095).round(), np.full(GREY.shape, 65535)])
    (tmp_path / "a.png").write_bytes(deep_png(samples))
    assert difference(open_photo(tmp_path / "a.png"), GREY) == 0


@pytest.mark.parametrize(
    ("suffix", "orientation"),
    [(".jpg", orientation) for orientation in range(1, 9)]
    + [(suffix, 6) for suffix in (".png", ".tif", ".webp", ".avif", ".heic")],
)
def test_photos_are_turned_upright_once(tmp_path, suffix, orientation):
    stored = Image.fromarray(RGB)
    stored.info["exif"] = exif(orientation).tobytes()
    upright = ImageOps.exif_transpose(stored)
    path = save(stored, tmp_path / f"a{suffix}", exif=stored.info["exif"])
    assert photo_size(path) == upright.size
    with Image.open(path) as opened:
        for source in (path, opened, opened, open_photo(path).image):
            photo = open_photo(source)
            assert photo.size == upright.size
            assert difference(photo, np.asarray(upright)) < 3


def test_a_callers_image_is_left_alone():
    image = Image.fromarray(RGB)
    image.info["note"] = "kept"
    open_photo(image).image.paste(0, (0, 0, WIDTH, HEIGHT))
    assert image.info == {"note": "kept"}
    assert np.array_equal(image, RGB)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    ("wanted", "expected"),
    [((16, 24), (16, 24)), ((17, 24), (32, 48)), ((4, 6), (4, 6)), ((640, 960), (64, 96))],
)
def test_reduction_stops_at_the_size_asked_for(tmp_path, suffix, wanted, expected):
    path = save(Image.fromarray(RGB), tmp_path / f"a{suffix}", exif=exif(6))
    photo = open_photo(path, {(HEIGHT, WIDTH): wanted}.__getitem__)
    assert (photo.size, photo.image.size) == ((HEIGHT, WIDTH), expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic", ".bmp"])
def test_a_truncated_file_is_an_error_that_names_it(tmp_path, capfd, suffix):
    path = save(Image.fromarray(NOISE), tmp_path / f"half{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for read in (open_photo, check_photo):
        with pytest.raises(InputError, match=f"half{suffix}: .*damaged"):
            read(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jpg", b"", "is empty"),
        ("a.jpg", b"<html>Not found</html>", "not a photo"),
        ("a.NEF", deep_tiff(RGB), "camera RAW"),
        ("a.png", png_bytes((30_000, 20_000), 8, 0), "limit of 500 megapixels"),
        ("a.png", png_bytes((90_000, 90_000), 8, 0), "limit of 500 megapixels"),
        ("a.jpg", None, "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_refusals(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        open_photo(tmp_path / name)


def test_a_200_megapixel_panorama_is_within_the_limit(tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes((40_000, 5_000), 8, 0))
    assert photo_size(tmp_path / "a.png") == (40_000, 5_000)


@pytest.mark.parametrize(
    "source", [GREY[0], RGB / 255, RGB.transpose(2, 0, 1), RGB[:0], RGB[None], 7, None]
)
def test_other_sources_are_told_what_is_expected(source):
    with pytest.raises(InputError, match=r"RGB,? uint8"):
        open_photo(source)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_bytes_and_open_files_are_photos(tmp_path, suffix):
    path = save(Image.fromarray(RGB), tmp_path / f"a{suffix}")
    content = path.read_bytes()
    with path.open("rb") as file:
        for source in (content, bytearray(content), io.BytesIO(content), file):
            assert difference(open_photo(source), RGB) == 0
    with path.open() as text, pytest.raises(InputError, match="binary mode"):
        open_photo(text)
    with pytest.raises(InputError, match="not a photo"):
        open_photo(b"bytes")


@pytest.mark.parametrize("array", [GREY, GREY[..., None]])
def test_a_grey_array_is_a_photo(array):
    assert difference(open_photo(array), GREY) == 0


@pytest.mark.parametrize("mode", ["RGB", "CMYK", "LAB", "YCbCr", "1", "P", "LA"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_tiff_of_any_colour_space_is_turned_once(tmp_path, mode, orientation):
    stored = Image.fromarray(RGB).convert(mode)
    path = save(stored, tmp_path / "a.tif", exif=exif(orientation), compression="tiff_lzw")
    upright = stored.convert("RGB").rotate({1: 0, 3: 180, 6: -90}[orientation], expand=True)
    assert difference(open_photo(path), np.asarray(upright)) < 1


def test_an_array_need_not_be_contiguous():
    assert difference(open_photo(RGB[::2, :, ::-1]), RGB[::2, :, ::-1]) == 0


def test_threads_do_not_disturb_each_other(tmp_path):
    paths = [save(Image.fromarray(RGB // n), tmp_path / f"{n}.tif") for n in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        photos = list(pool.map(open_photo, paths))
    assert [difference(photo, RGB // n) for n, photo in enumerate(photos, 1)] == [0] * 8


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_damage_makes_no_noise_on_the_terminal(tmp_path):
    jpeg = save(Image.fromarray(RGB), tmp_path / "stray.jpg").read_bytes()
    stray = jpeg.replace(b"\xff\xda", b"\0\1\2\xff\xda")[:-2] + b"\1\2\3\4\5\6\7\xff\xd9"
    (tmp_path / "stray.jpg").write_bytes(stray)
    save(Image.fromarray(RGB), tmp_path / "exif.jpg", exif=exif(1).tobytes()[:-9])
    tiff = deep_tiff(RGB, deflate=True)
    (tmp_path / "broken.tif").write_bytes(tiff[:8] + bytes(50) + tiff[58:])
    # In a fresh process, since pytest collects warnings itself.
    result = run_python(
        "import sys\n"
        "from roughcount.inputs.photos import InputError, open_photo\n"
        "for path in sys.argv[1:]:\n"
        "    try: print(open_photo(path).size[0])\n"
        "    except InputError: print('refused')",
        *(tmp_path / name for name in ("stray.jpg", "exif.jpg", "broken.tif")),
    )
    assert (result.stdout.split(), result.stderr) == (["96", "96", "refused"], "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_a_48_megapixel_jpeg_is_never_decoded_in_full(tmp_path):
    path = save(Image.new("RGB", (8000, 6000), "grey"), tmp_path / "big.jpg", exif=exif(6))
    result = run_python(
        "import sys\n"
        "from roughcount.inputs.photos import open_photo\n"
        "assert open_photo(sys.argv[1], lambda size: (1200, 1600)).image.size == (1500, 2000)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])",
        path,
    )
    assert int(result.stdout) * 1024 < 8000 * 6000 * 4
