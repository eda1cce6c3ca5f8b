import pytest
from hypothesis import given, strategies

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.typed_numbers import POSITIVE, Range, plain

LATITUDE, DAYS = Range(-90, 90), Range(1, 10_000, whole=True)


@pytest.mark.parametrize(
    ("allowed", "text", "number"),
    [
        *((POSITIVE, text, 0.4) for text in ("0,4", "0.4", ",4", " 0,400 ", "4e-1", "\uff10\uff0c\uff14")),
        (POSITIVE, "1.250", 1.25),
        (POSITIVE, "1250,125", 1250.125),
        (LATITUDE, "\N{MINUS SIGN}46,842", -46.842),
        (DAYS, "730", 730),
    ],
)
def test_decimal_comma_and_point_are_read_alike(allowed, text, number):
    assert allowed.read(text) == number


@pytest.mark.parametrize(
    ("allowed", "text", "why"),
    [
        (POSITIVE, "1,250", "ambiguous; type 1250 or 1.25"),
        (DAYS, "1.000", "ambiguous"),
        (DAYS, "7,5", "not a whole number"),
        *((POSITIVE, text, "above 0 and up to 1000000") for text in ("0", "-1", "1e999")),
        *((POSITIVE, text, "not a number") for text in ("", "nan", "1_0", "0,4 in", "1 000", "1.000,5", "1" * 999)),
    ],
)
def test_what_may_not_be_what_was_meant_is_refused(allowed, text, why):
    with pytest.raises(SpanwatchError, match=why):
        allowed.read(text)


@given(strategies.floats(1e-9, 1e6))
def test_what_a_field_shows_reads_back(number):
    assert POSITIVE.read(plain(number, 4)) == pytest.approx(number, rel=1e-3)
