"""What the columns of a label table may be called, and what each is for."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from roughcount.errors import InputError

RECTANGLE = ("x", "y", "width", "height")
POINTS = "points_px"
# Beside `low` and `high`, a column of such a name may well be about something else.
_VAGUE_COUNTS = "people total number n"

# Names for each role, without spaces or punctuation. Where a table has two, the earlier wins.
_NAMES = {
    "image": "image imagepath imagefile imagefilename filepath path filename file photo "
    "photopath photofile imagename photoname picture img images photos",
    "count": f"count guess estimate counts roughcount headcount {_VAGUE_COUNTS}",
    "low": "low min minimum lower",
    "high": "high max maximum upper",
    "x": "x",
    "y": "y",
    "width": "width w",
    "height": "height h",
    "exact": "exact",
    "group": "group",
    "class": "class classname",
}
# A column with one of these words says what was counted...
_KIND_WORDS = "species class category kind type taxon label object animal sex age stage"
# ...and one with these says who guessed, when or how, so it may differ between guesses.
_GUESS_WORDS = (
    "annotator observer rater guesser labeller labeler counter reviewer worker volunteer coder "
    "judge author user username person who by name initials email source method round attempt "
    "trial repeat replicate session guess estimate count confidence certainty note notes comment "
    "comments remark remarks date time timestamp datetime when at created updated seconds id "
    "index row no nr number unnamed"
)


@dataclass(frozen=True)
class Columns:
    """A table's header: its `names` as written, and the position of each role that it has."""

    names: tuple[str, ...]
    roles: dict[str, int]

    @property
    def points(self) -> list[int]:
        """The columns of points: one, and more where a list is too long for a cell."""
        keys = map(_key, self.names)
        return [at for at, key in enumerate(keys) if key.rstrip("0123456789") == _key(POINTS)]

    @property
    def has_vague_count(self) -> bool:
        """Whether there are `low` and `high`, and a column such as `Number` that may be a count."""
        if not {"count", "low"} <= self.roles.keys():
            return False
        return _bare(self.names[self.roles["count"]]) in _VAGUE_COUNTS.split()

    def find(self, name: str) -> int | None:
        """The position of the column that a user calls `name`."""
        keys = [_key(written) for written in self.names]
        return keys.index(_key(name)) if _key(name) and _key(name) in keys else None

    def distinguishing(self) -> list[int]:
        """The other columns in which two guesses at one number are expected to agree."""
        return [
            index
            for index, name in enumerate(self.names)
            if index not in (*self.roles.values(), *self.points)
            and _key(name)
            and (names_a_kind(name) or _words(name).isdisjoint(_GUESS_WORDS.split()))
        ]


def names_a_kind(name: str) -> bool:
    """Whether a column of this name says what was counted."""
    return not _words(name).isdisjoint(_KIND_WORDS.split())


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row names a column of photos and a column of counts."""
    roles = _roles(cells)
    return "image" in roles and not roles.keys().isdisjoint({"count", "low", "high"})


def read_header(cells: Sequence[str]) -> Columns:
    """The columns that a header row names. Raises `InputError` if they contradict each other."""
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        names.pop()
    roles = _roles(names)
    keys = [_key(name) for name in names]
    for index in roles.values():
        if keys.count(keys[index]) > 1:
            raise InputError(f"two columns are called {names[index]!r}; rename or remove one")
    if ("low" in roles) != ("high" in roles):
        if "count" not in roles:
            raise InputError("a range needs both a 'low' and a 'high' column")
        roles = {role: index for role, index in roles.items() if role not in ("low", "high")}
    if "x" not in roles and "y" not in roles:
        # On their own, width and height describe the photo.
        roles = {role: index for role, index in roles.items() if role not in RECTANGLE}
    elif missing := [role for role in RECTANGLE if role not in roles]:
        raise InputError(
            f"a rectangle needs the columns x, y, width and height; add {' and '.join(missing)}, "
            "or rename x and y if they mean something else"
        )
    return Columns(tuple(names), roles)


def _roles(cells: Sequence[str]) -> dict[str, int]:
    keys = [_key(cell) for cell in cells]
    bare = [_bare(cell) for cell in cells]
    roles = {}
    for role, names in _NAMES.items():
        for name in names.split():
            if name in keys or bare.count(name) == 1:
                roles[role] = keys.index(name) if name in keys else bare.index(name)
                break
    return roles


def _bare(name: str) -> str:
    """A unit in brackets, as in "width (px)", is not part of the name."""
    return _key(re.sub(r"[(\[].*", "", name))


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
