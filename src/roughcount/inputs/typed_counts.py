"""Reading a count as a person types it: `120`, `~1,200`, `300-400`, `1.2k`."""

import re
import unicodedata
from decimal import Decimal

from roughcount.errors import InputError

MAX_COUNT = 1_000_000_000

_NUMBER = r"(?:[0-9](?:[0-9.,' ]*[0-9])?\.?(?:e[+-]?[0-9]{1,3})?|\.[0-9]+)"
_ROUGHLY = r"(?:(?:[~≈∼]|about|around|roughly|approx(?:imately|\.)?|circa|ca?\.?|est\.?) ?)?"
_AMOUNT = rf"{_ROUGHLY}({_NUMBER}) ?(k|thousand)?"
_COUNT = re.compile(
    rf"(?:between )?{_AMOUNT}(?: ?(-{{1,2}}|~|to|and|±|\+/?-) ?{_AMOUNT})?"
    r"(?: ?(?:people|persons?|-?ish|\?))?"
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"\d+\.?[-/ ]?{_MONTH}(?:[-/ ]\d+)?|{_MONTH}[-/ ]\d+(?:,? \d+)?"
    r"|\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ t][\d:.]+)?|\d{1,2}/\d{1,4}"
)
_NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "-", "?", "."})
_LOOK_ALIKES = str.maketrans("‐‑‒–—−〜’", "------~'", "\u200b\u200e\u200f\ufeff")


def parse_count(text: str) -> tuple[float, float]:
    """The `(low, high)` that `text` stands for. A single number is both, with or without a `~`.

    Raises `InputError`, saying why, if the text is blank, ambiguous or not a count.
    """
    tidy = _tidy(text)
    shown = _quoted(text)
    if not tidy:
        raise InputError("the count is blank; write 0 if there are none")
    if tidy in _NOT_AVAILABLE:
        raise InputError(f"{shown} is not a count; write 0 if there are none")
    if _DATE.fullmatch(tidy):
        raise InputError(
            f"{shown} is a date: spreadsheets turn a range such as 10-20 into one; "
            "type the range as '10 to 20'"
        )
    if re.match(r"[<>≤≥]|(over|under|more|less|fewer|at least|up to) ", tidy) or tidy[-1] == "+":
        raise InputError(f"{shown} has only one end; give a range such as 100-150")
    if re.match(r"- ?[0-9]", tidy):
        raise InputError(f"{shown} is negative")
    match = _COUNT.fullmatch(tidy)
    if not match or (match[3] == "and") != tidy.startswith("between"):
        raise InputError(f"{shown} is not a count such as 120, ~1,200, 1.2k or 300-400")

    first, first_unit, link, second, second_unit = match.groups()
    low = high = _amount(first, first_unit, shown)
    if link and link[0] in "±+":
        margin = _amount(second, second_unit, shown)
        low, high = max(low - margin, Decimal(0)), high + margin
    elif link:
        high = _amount(second, second_unit, shown)
        if second_unit and not first_unit and low * 1000 <= high:
            low *= 1000  # "1-2k" starts at 1,000, and "500-2k" at 500.
    if low > high:
        raise InputError(f"{shown} runs from high to low")
    if high > MAX_COUNT:
        raise InputError(f"{shown} is over the limit of {MAX_COUNT:,}")
    return float(low), float(high)


def parse_guess(text: str) -> tuple[float, float]:
    """As `parse_count`, for someone who is there to ask: `100 150` may be meant as a range."""
    pair = re.search(r"(?<![0-9] )\b([0-9]{2,3}) ([1-9][0-9]{2})\b(?! [0-9])", _tidy(text))
    if pair and int(pair[1]) < int(pair[2]):
        raise InputError(
            f"{_quoted(text)} is ambiguous; type {pair[1]}-{pair[2]} for a range, "
            f"or {pair[1]}{pair[2]} for one number"
        )
    return parse_count(text)


def parse_number(text: str) -> float:
    """One plain number, such as a coordinate, with the same separators as a count."""
    tidy = _tidy(text)
    digits = tidy.removeprefix("-")
    if not re.fullmatch(_NUMBER, digits):
        raise InputError(f"{_quoted(text)} is not a number")
    value = float(_amount(digits, None, _quoted(text)))
    return value if digits == tidy else -value


def format_number(value: float) -> str:
    """The shortest text that `parse_count` and `parse_number` read back as `value`."""
    if float(value).is_integer():
        return str(int(value))
    text = repr(float(value))
    # A fourth decimal keeps 12.345 from looking like twelve thousand.
    return f"{text}0" if re.search(r"\.[0-9]{3}$", text) else text


def _tidy(text: str) -> str:
    # NFKC makes full-width digits and no-break spaces plain, but would make 10² into 102.
    plain = "".join(
        str(unicodedata.decimal(char))
        if char.isdecimal()
        else char
        if char.isnumeric()
        else unicodedata.normalize("NFKC", char)
        for char in text
    )
    # A leading apostrophe is how a spreadsheet is told that a cell is text.
    return " ".join(plain.translate(_LOOK_ALIKES).lower().split()).removeprefix("'")


def _quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def _amount(digits: str, thousands: str | None, shown: str) -> Decimal:
    """The value of digits with thousands separators and a decimal point or comma."""
    digits = digits.removesuffix(".")
    lone_mark = re.fullmatch(r"[1-9][0-9]{0,2}([.,])[0-9]{3}", digits)
    if lone_mark and lone_mark[1] == ("," if thousands else "."):
        raise InputError(
            f"{shown} is ambiguous: {lone_mark[1]!r} may mark thousands or decimals; "
            "write a whole number without it"
        )
    grouped = re.fullmatch(
        r"(?P<whole>[1-9][0-9]{0,2}(?P<mark>[.,' ])(?:[0-9]{2}(?P=mark))*[0-9]{3}"
        r"(?:(?P=mark)[0-9]{3})*)(?:(?!(?P=mark))[.,](?P<fraction>[0-9]+))?",
        digits,
    )
    if grouped and not (lone_mark and thousands):
        digits = f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['fraction'] or 0}"
    elif not re.fullmatch(r"[0-9]*(?:[.,][0-9]+)?(?:e[+-]?[0-9]+)?", digits):
        raise InputError(f"{shown} has its separators in odd places; write one plain number")
    return Decimal(digits.replace(",", ".")) * (1000 if thousands else 1)
