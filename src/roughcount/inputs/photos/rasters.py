"""TIFF and 16-bit PNG through GDAL: any bands, depth and no-data, a window at a time."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageChops, ImageFilter, ImageStat
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from roughcount.inputs.photos.levels import Levels
from roughcount.inputs.photos.pixels import Box, sample_size, strips
from roughcount.inputs.photos.tiff_tags import is_tiff, main_directory

# GDAL would otherwise keep decoded blocks in a twentieth of the computer's memory.
_CACHE_BYTES = 64 * 2**20
# A file in strips is decoded once only if a whole row of windows fits.
_CACHED_ROWS, _MOST_CACHE_BYTES = 1100, 256 * 2**20
_COLUMN_PIXELS = 4096
# No-data that fills a square of this many pixels is outside the survey.
_VOID_SIDE = 32
_TAG = ExifTags.Base
_WHITE_IS_ZERO, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 3, 5, 6, 8
_JPEG_COMPRESSIONS = (6, 7)

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Raster:
    """An open picture, whose pixels are read as 8-bit grey or RGB. It belongs to one thread."""

    def __init__(self, dataset: rasterio.DatasetReader, tags: Image.Exif) -> None:
        self.dataset, self.tags = dataset, tags
        self.size: tuple[int, int] = (dataset.width, dataset.height)
        self._photometric = tags.get(_TAG.PhotometricInterpretation)
        self._mode = _mode_to_convert(tags)
        self._bands = [1, 2, 3, 4] if self._photometric == _CMYK else _visible_bands(dataset)

    def read(self, box: Box | None = None, step: int = 1) -> Image.Image:
        """The pixels in `box`, averaged in squares of `step`. Transparent parts are white."""
        return self._read(box or (0, 0, *self.size), step, masked=False)[0]

    def read_covered(self, box: Box, step: int = 1) -> tuple[Image.Image, Image.Image | None]:
        """Like `read`, with a mask of the ground that has data if some has none.

        The rest takes the usual colour, so that a model sees no sharp edge there.
        """
        picture, valid = self._read(box, step, masked=True)
        if valid is None or valid.getextrema()[0]:
            return picture, None
        if not valid.getbbox():
            return picture, valid
        # Specks of the no-data value, such as a white bird, are part of the picture.
        void = valid.reduce(_VOID_SIDE).point(lambda level: 255 * (level == 0))
        if not void.getbbox():
            return picture, None
        extent = (0, 0, valid.width / _VOID_SIDE, valid.height / _VOID_SIDE)
        near = void.filter(ImageFilter.MaxFilter(3)).resize(
            valid.size, Image.Resampling.NEAREST, extent
        )
        missing = ImageChops.darker(near, valid.point(lambda level: 255 * (level < 255)))
        covered = ImageChops.invert(missing)
        usual = ImageStat.Stat(picture, covered).median if covered.getbbox() else [0] * 3
        picture.paste(tuple(usual[: len(picture.mode)]), mask=missing)
        return picture, covered

    def _read(self, box: Box, step: int, masked: bool) -> tuple[Image.Image, Image.Image | None]:
        left, top, right, bottom = box
        size = math.ceil((right - left) / step), math.ceil((bottom - top) / step)
        colour = len(self._bands) >= 3 or self._photometric == _PALETTE
        picture = Image.new("RGB" if colour else "L", size)
        valid = Image.new("L", size) if masked else None
        # A tiled file is read in columns, or a row of its tiles might not fit in GDAL's cache.
        tiled = self.dataset.block_shapes[0][1] < self.size[0]
        row = self.size[0] * self.dataset.count * np.dtype(self.dataset.dtypes[0]).itemsize
        wanted = 0 if tiled else min(_CACHED_ROWS * row, _MOST_CACHE_BYTES)
        _limit_cache(max(wanted, _CACHE_BYTES))
        width = step * math.ceil(_COLUMN_PIXELS / step) if tiled else right - left
        for x in range(left, right, width):
            for strip in strips((x, top, min(x + width, right), bottom), step):
                corner = (x - left) // step, (strip[1] - top) // step
                pixels, has_data = self._strip(strip, masked)
                picture.paste(pixels.reduce(step), corner)
                if valid and has_data:
                    valid.paste(has_data.reduce(step), corner)
        return picture, valid

    def _strip(self, box: Box, masked: bool) -> tuple[Image.Image, Image.Image | None]:
        window = (box[1], box[3]), (box[0], box[2])
        samples = self.dataset.read(self._bands, window=window)
        if self._photometric == _PALETTE:
            picture = Image.fromarray(self._palette[samples[0]])
        elif mode := self._mode:
            pixels = (np.moveaxis(samples, 0, 2) >> 8 * (samples.itemsize - 1)).astype(np.uint8)
            picture = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).convert("RGB")
        else:
            levels = self._levels.apply(samples) if self._levels else samples
            if self._photometric == _WHITE_IS_ZERO:
                levels = 255 - levels
            if self._levels:
                levels[:, ~self._has_data(samples)] = 0
            bands = [Image.fromarray(band) for band in levels]
            picture = Image.merge("RGB", bands) if len(bands) == 3 else bands[0]
        if (opacity := self._opacity(window=window)) is not None:
            picture.paste("white", mask=Image.fromarray(255 - opacity))
        if not masked:
            return picture, None
        has_data = self._has_data(samples) if opacity is None else opacity > 0
        return picture, Image.fromarray(has_data).convert("L")

    @cached_property
    def _palette(self) -> NDArray[np.uint8]:
        return np.array(list(self.dataset.colormap(1).values()), np.uint8)[:, :3]

    @cached_property
    def _levels(self) -> Levels | None:
        if self.dataset.dtypes[0] == "uint8":
            bits = int(self.dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
            return Levels(0, 2**bits - 1) if bits < 8 else None
        shape = sample_size(self.size)[::-1]
        samples = self.dataset.read(self._bands, out_shape=shape)
        valid = self._has_data(samples)
        if (opacity := self._opacity(out_shape=shape)) is not None:
            valid &= opacity > 0
        if self.dataset.nodata is not None:
            valid = valid & (samples != self.dataset.nodata)
        return Levels.of(samples, valid)

    def _has_data(self, samples: NDArray[Any]) -> NDArray[np.bool_]:
        missing = np.isnan(samples) if samples.dtype.kind == "f" else np.zeros(samples.shape, bool)
        if self.dataset.nodata is not None:
            missing |= samples == self.dataset.nodata
        return np.asarray(~missing.all(axis=0))

    def _opacity(self, **part: Any) -> NDArray[np.uint8] | None:
        """From the alpha band or the mask, for the `window` or `out_shape` given."""
        if self._alpha:
            band, levels = self._alpha
            alpha = self.dataset.read(band, **part)
            return alpha if alpha.dtype == np.uint8 and levels.white == 255 else levels.apply(alpha)
        if self.dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            return np.asarray(self.dataset.read_masks(1, **part))
        return None

    @cached_property
    def _alpha(self) -> tuple[int, Levels] | None:
        """The band that says what is transparent. GDAL tags any fourth band so, infrared too."""
        for band, meaning in enumerate(self.dataset.colorinterp, start=1):
            if meaning == ColorInterp.alpha:
                if self.dataset.driver == "PNG":
                    return band, Levels(0, 65535)
                sample = self.dataset.read(band, out_shape=sample_size(self.size)[::-1])
                opaque = sample.max()
                if opaque > 0 and np.mean(sample[sample > 0] == opaque) > 0.5:
                    return band, Levels(0, float(opaque))
        return None


@contextmanager
def open_raster(file: IO[bytes], path: Path | None) -> Iterator[Raster]:
    """Open a TIFF or PNG. With its `path`, it is not read into memory."""
    tiff = is_tiff(file)
    offset, tags = main_directory(file) if tiff else (None, Image.Exif())
    with rasterio.Env(), ExitStack() as closing:
        # GDAL takes only names that are text.
        if path is None or not (name := str(path.absolute())).isprintable():
            file.seek(0)
            name = closing.enter_context(rasterio.MemoryFile(file.read())).name
        if offset:
            name = f"GTIFF_DIR:off:{offset}:{name}"
        if _mode_to_convert(tags):
            name = f"GTIFF_RAW:{name}"
        with rasterio.open(name, driver="GTiff" if tiff else "PNG") as dataset:
            yield Raster(dataset, tags)


def _limit_cache(size: int) -> None:
    """For the whole process, since all threads share it."""
    if "GDAL_CACHEMAX" not in os.environ:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", size)


def _mode_to_convert(tags: Image.Exif) -> str | None:
    """Pillow's name for a colour space that GDAL would convert crudely, and turn on the way."""
    modes = {_CMYK: "CMYK", _LAB: "LAB"}
    jpeg = tags.get(_TAG.Compression) in _JPEG_COMPRESSIONS
    if tags.get(_TAG.YCbCrSubSampling) == (1, 1) and not jpeg:
        modes[_YCBCR] = "YCbCr"
    return modes.get(tags.get(_TAG.PhotometricInterpretation, -1))


def _visible_bands(dataset: rasterio.DatasetReader) -> list[int]:
    """Red, green and blue where bands are so named or tagged, else the first three or the first."""
    described = [(each or "").lower() for each in dataset.descriptions]
    for names in (described, [each.name for each in dataset.colorinterp]):
        if {"red", "green", "blue"} <= set(names):
            return [names.index(colour) + 1 for colour in ("red", "green", "blue")]
    return [1, 2, 3] if dataset.count >= 3 else [1]
