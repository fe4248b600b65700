"""Numbers and names as people read them."""

import hashlib
import math
import re
import unicodedata

PEOPLE = "people"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def rounded(count: float, low: float, high: float, part: float = math.inf) -> tuple[int, int, int]:
    """Round to the precision that the range supports: 1,234 in 951 to 1,603 is 1,200.

    The count keeps two figures, and a sum is no coarser than two figures of its largest `part`.
    """
    half_width = (high - low) / 2
    step = 10 ** math.floor(math.log10(half_width / 2)) if half_width >= 20 else 1
    fine = min(step, 10 ** math.floor(math.log10(max(min(count, part) / 10, 1))))
    middle = fine * round(count / fine)
    # Outwards, but a bound that barely passes a step does not widen the range by a whole one.
    lower, upper = math.floor(low / step + 0.25), math.ceil(high / step - 0.25)
    return middle, step * min(lower, middle // step), step * max(upper, -(-middle // step))


def count_and_range(count: float, low: float, high: float) -> tuple[str, str]:
    """Such as ("1,200", "900 to 1,600")."""
    count, low, high = rounded(count, low, high)
    return f"{count:,}", f"{low:,} to {high:,}"


def headline(
    count: float,
    low: float,
    high: float,
    subject: str | None,
    seen: str = "visible",
    part: float = math.inf,
) -> str:
    """Such as "About 1,200 people visible (90% range 900 to 1,600)"."""
    count, low, high = rounded(count, low, high, part)
    spread = f"(90% range {low:,} to {high:,})"
    if count == 1 and subject == PEOPLE:
        subject = "person"
    elif count == 1 and subject:  # The user's word, in any language, has no singular that we know.
        return f"{subject[0].upper()}{subject[1:]}: about 1 {seen} {spread}"
    return " ".join(filter(None, (f"About {count:,}", subject, seen, spread)))


def runs_out(subject: str | None, of: str = "the picture") -> str:
    return f"the crowd runs out of {of}" if subject == PEOPLE else f"more may lie outside {of}"


def per_m2(density: float) -> str:
    return f"{density:.2g}" if 0 < density < 0.1 else f"{density:.{1 if density >= 1 else 2}f}"


def running_time(seconds: float) -> str:
    """Such as "1:02:03" or "0:00:00.5"."""
    minutes, rest = divmod(round(seconds, 2), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}".rstrip("0").rstrip(".")


def printable(text: str) -> str:
    """Spell out control characters, which would move a terminal's cursor or forge a row."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text
    )


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    starts_formula = text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if starts_formula else text


def slug(name: str) -> str:
    """A name that is safe in a file's name or a topic, and that no other name shares."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return safe if name and safe == name else f"{safe}-{digest}"
