"""What a file's name says that it holds. Every suffix is in lower case."""


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PHOTO_SUFFIXES = _suffixes(
    "jpg jpeg jpe jfif mpo png webp tif tiff heic heif hif avif bmp gif jp2 pgm ppm"
)
RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mef mos mrw nef nrw orf pef raf raw "
    "rw2 rwl sr2 srf srw x3f"
)
VIDEO_SUFFIXES = _suffixes(
    "mp4 m4v mov mkv avi webm mpg mpeg mts m2ts ts wmv asf flv 3gp ogv dav mxf h264 h265 mjpeg"
)
