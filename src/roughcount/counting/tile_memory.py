"""Encoding only those tiles of a video that have not been seen before."""

from collections.abc import Sequence

from PIL import Image

from roughcount.counting.changes import Signature
from roughcount.counting.graph import EncodeTiles
from roughcount.counting.prediction import Floats
from roughcount.counting.preprocessing import Pixels

# Tiles kept besides those of the latest frame, for ground that shows again once people have passed.
_SPARE = 24


class TileMemory:
    """A tile is compared with the pixels that were encoded, so small changes cannot add up."""

    def __init__(self) -> None:
        self.encoded = 0
        """How many tiles have gone through the encoder."""
        self._kept: dict[Signature, Floats] = {}
        """The least recently used come first."""
        self._in_use: set[Signature] = set()

    def around(self, encode: EncodeTiles) -> EncodeTiles:
        """For `TiledGraph.with_encoder`."""

        def remembering(tiles: Sequence[Pixels]) -> list[Floats]:
            keys = [self._key(tile) for tile in tiles]
            new = {
                key: tile for key, tile in zip(keys, tiles, strict=True) if key not in self._kept
            }
            self._kept |= zip(new, encode([*new.values()]), strict=True)
            self.encoded += len(new)
            for key in keys:
                self._kept[key] = self._kept.pop(key)
            self._in_use.update(keys)
            return [self._kept[key] for key in keys]

        return remembering

    def end_frame(self) -> None:
        self._kept = dict([*self._kept.items()][-len(self._in_use) - _SPARE :])
        self._in_use.clear()

    def _key(self, tile: Pixels) -> Signature:
        signature = Signature(Image.fromarray(tile))
        return next(filter(signature.matches, reversed(self._kept)), signature)
