from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roughcount.errors import InputError
from roughcount.inputs.typed_counts import MAX_COUNT, format_number, parse_count, parse_number

seeded = settings(derandomize=True, deadline=None, database=None)

SPELLINGS = {
    (0, 0): ["0", "0.0", "~0"],
    (20, 20): ["20", " 20 ", "~20", "≈ 20", "about 20", "ca. 20", "20?", "20 people", "２０", "٢٠"],
    (12.5, 12.5): ["12.5", "12,5", "12.50"],
    (0.125, 0.125): ["0.125", "0,125", ".125"],
    (1200, 1200): [
        *("1,200", "1 200", "1\u00a0200", "1\u202f200", "1'200", "1’200", "~1,200", "'1200"),
        *("1.2k", "1,2 K", "1.200k", "1.2E+03", "1,200.00", "1.200,00"),
    ],
    (1_200_000, 1_200_000): ["1,200,000", "1.200.000", "12,00,000"],
    (300, 400): [
        *("300-400", "300 – 400", "300 to 400", "300~400", "~300-400", "between 300 and 400"),
        *("350±50", "350 +/- 50"),
    ],
    (1000, 2000): ["1-2k", "1k-2k", "1,000-2,000", "1000-2k"],
    (500, 2000): ["500-2k"],
    (0, 15): ["5±10"],
}
REFUSALS = {
    "blank": ["", "  "],
    "write 0": ["NA", "n/a", "#N/A", "nan", "-"],
    "is a date": ["20-Oct", "Oct-20", "20. Okt", "10/20/2024", "20.10.2024", "2024-10-20 00:00:00"],
    "ambiguous": ["1.200", "1,250k", "900-1.200"],
    "negative": ["-5", "−5"],
    "one end": [">100", "100+", "at least 100"],
    "high to low": ["400-300"],
    "odd places": ["10 20", "1,2,3", "1..2", "1,200,00"],
    "limit": ["1e30", "9" * 400],
    "not a count": ["many", "inf", "20%", "10²", "1½", "2 dozen", "3 and 4", "=1+1", "1_000"],
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, bounds) for bounds, texts in SPELLINGS.items() for text in texts]
)
def test_counts_as_people_type_them(text, expected):
    assert parse_count(text) == expected


@pytest.mark.parametrize(
    ("text", "reason"), [(text, reason) for reason, texts in REFUSALS.items() for text in texts]
)
def test_refusals_say_why(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_count(text)


@seeded
@given(st.floats(0, MAX_COUNT) | st.integers(0, 10**6).map(lambda number: number / 1000))
def test_formatted_numbers_are_read_back(value):
    assert parse_count(format_number(value)) == (value, value)
    assert parse_number(format_number(-value)) == -value


@seeded
@given(st.integers(0, 10**7), st.integers(0, 10**7), st.sampled_from(["", ",", " ", "'"]))
def test_ranges_with_any_thousands_separator(low, span, separator):
    assert parse_count(f"{low:,}-{low + span:,}".replace(",", separator)) == (low, low + span)


@settings(seeded, max_examples=300)
@given(st.text("0123456789.,' -~ke±+", max_size=10) | st.text(max_size=10))
def test_any_text_is_a_valid_range_or_an_input_error(text):
    with suppress(InputError):
        low, high = parse_count(text)
        assert 0 <= low <= high <= MAX_COUNT
