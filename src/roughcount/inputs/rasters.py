"""TIFF and 16-bit PNG through GDAL: any bands, depth and no-data, a window at a time."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import ExifTags, Image
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from roughcount.inputs.levels import Levels
from roughcount.inputs.pixels import Box, sample_size, strips
from roughcount.inputs.tiff_tags import is_tiff, main_directory

# GDAL would otherwise keep decoded blocks in a twentieth of the computer's memory.
_CACHE_BYTES = 128 * 2**20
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
        left, top, right, bottom = box = box or (0, 0, *self.size)
        size = math.ceil((right - left) / step), math.ceil((bottom - top) / step)
        colour = len(self._bands) >= 3 or self._photometric == _PALETTE
        picture = Image.new("RGB" if colour else "L", size)
        for strip in strips(box, step):
            picture.paste(self._strip(strip).reduce(step), (0, (strip[1] - top) // step))
        return picture

    def _strip(self, box: Box) -> Image.Image:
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
        return picture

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
        missing = np.isnan(samples) | (samples == self.dataset.nodata)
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
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as closing:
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
