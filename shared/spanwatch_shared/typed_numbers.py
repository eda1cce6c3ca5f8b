"""Numbers as people type them, with a decimal point or a decimal comma."""

import re
import unicodedata
from dataclasses import dataclass

from spanwatch_shared.errors import SpanwatchError

_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WHOLE = re.compile(r"\+?(\d{1,12}|[1-9]\d{0,2}(?:[,.'’\s]\d{3}){1,3})(?:[.,]0{1,2})?")
MAX_NUMBER_CHARS = 40


@dataclass(frozen=True)
class Range:
    """The numbers that a field takes. Both ends belong to it, unless `above` leaves the lower one out."""

    least: float
    most: float
    above: bool = False
    whole: bool = False

    def __contains__(self, number: float) -> bool:
        return (number > self.least if self.above else number >= self.least) and number <= self.most

    def __str__(self) -> str:
        least, most = plain(self.least), plain(self.most)
        return f"above {least} and up to {most}" if self.above else f"from {least} to {most}"

    def read(self, typed: str) -> float:
        """Read a number in this range, or raise a SpanwatchError that says what to type instead.

        The comma of `1,250` is a decimal mark only where 1250 is out of range, as it is for a latitude.
        """
        text = unicodedata.normalize("NFKC", typed).strip().replace("\N{MINUS SIGN}", "-")
        if len(text) > MAX_NUMBER_CHARS or not _NUMBER.fullmatch(text):
            raise SpanwatchError(
                f"{typed[:MAX_NUMBER_CHARS]!r} is not a number; type digits with no unit and no thousands marks"
            )
        number = float(text.replace(",", "."))
        if _THOUSANDS.fullmatch(text) and (self.whole or "," in text):
            thousands = int(re.sub("[.,]", "", text))
            if thousands in self:
                readings = f"{thousands}" if self.whole else f"{thousands} or {plain(number)}"
                raise SpanwatchError(f"{text} is ambiguous; type {readings}")
        if self.whole and not number.is_integer():
            raise SpanwatchError(f"{text} is not a whole number")
        if number not in self:
            raise SpanwatchError(f"{text} is out of range; it must be {self}")
        return number


POSITIVE = Range(0, 1e6, above=True)


def whole_number(text: str) -> int:
    """Read a table's cell that can only be whole, so that 1,024 and 1.024 are the same, or raise ValueError."""
    if not (match := _WHOLE.fullmatch(text)):
        raise ValueError("is not a whole number")
    return int(re.sub(r"\D", "", match[1]))


def plain(number: float, digits: int = 12) -> str:
    """Write a number to that many significant digits, in a form that `Range.read` reads back."""
    return f"{float(f'{number:.{digits}g}'):.12g}"
