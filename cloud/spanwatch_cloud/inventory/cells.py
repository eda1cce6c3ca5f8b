"""Ids, words and numbers as people type them. A ValueError's text follows the column and the value."""

import re
import unicodedata

from spanwatch_shared.typed_numbers import whole_number

MAX_TEXT_CHARS = 200
MAX_SPANS = 10_000
MAX_LENGTH_M = 200_000
FOOT_M = 0.3048

_NOTHING = {"", "-", "--", "–", "—", "?", "n/a", "n.a.", "na", "#n/a", "nan", "null", "none", "unknown", "tbd"}
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SHORT_DATE = re.compile(rf"\d\d?-{_MONTH}|{_MONTH}-\d\d")
_GROUPED = re.compile(r"([1-9]\d{0,2}([,.'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")


class DateCell(str):
    """Text that a workbook held as a date, which is what a spreadsheet makes of an id such as 26-1."""


def heading_key(heading: str) -> str:
    """Normalise a heading, so that `Bridge No.`, `bridge_no` and `BRIDGE #` have one spelling."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading[:200]).casefold().replace("#", "no"))


def says_nothing(text: str) -> bool:
    return text.casefold() in _NOTHING


def words(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Make text one printable line, cut to fit."""
    if not text.isprintable():
        text = "".join(char for char in text if char.isprintable() or char.isspace())
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def intact_id(text: str) -> str:
    """Read an id, and refuse one that a spreadsheet has mangled: it would import as another bridge."""
    if _SCIENTIFIC.fullmatch(text):
        raise ValueError("is in scientific notation, so its digits are lost; format the column as text")
    if isinstance(text, DateCell) or _SHORT_DATE.fullmatch(text):
        raise ValueError("was turned into a date by a spreadsheet; format the column as text")
    if re.fullmatch(r"#[A-Z/0]+[!?]|#{3,}", text):
        raise ValueError("is a spreadsheet's error")
    if forced_text := re.fullmatch(r'="(.*)"', text):
        return forced_text[1]
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]00?", text)) else text


def span_count(text: str) -> int:
    if (count := whole_number(re.sub(r"(?<=^\d)\.000$", "", text))) > MAX_SPANS:
        raise ValueError(f"is more than {MAX_SPANS:,} spans")
    return count


def quantity(text: str, point_is_decimal: bool, what: str = "quantity") -> float:
    """Parse a number that is not negative, with any decimal and thousands marks that leave no doubt."""
    text = text.removeprefix("+")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        if not (point_is_decimal and "." in text):
            raise ValueError("may have a decimal mark or a thousands mark; write no thousands mark and 2 decimals")
    elif grouped := _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", grouped[1]) + "." + (grouped[3] or "0")
    if not re.fullmatch(r"(?:\d+[.,]?|\d*[.,]\d+)(?:[Ee][+-]?\d\d?)?", text):
        raise ValueError(f"is not a {what}")
    return float(text.replace(",", "."))


def length_m(text: str, unit_m: float, point_is_decimal: bool) -> float | None:
    """Parse a length to metres. Zero, which is how inventories write an unknown length, gives None."""
    if (metres := quantity(text, point_is_decimal, "length") * unit_m) > MAX_LENGTH_M:
        raise ValueError("is longer than any bridge")
    return round(metres, 3) or None
