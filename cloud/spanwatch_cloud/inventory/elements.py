"""Read bridges' elements from the national element XML, from SNBI JSON, or from a spreadsheet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from spanwatch_cloud.inventory.catalogue import KINDS, MAX_NUMBER, UNITS, Unit
from spanwatch_cloud.inventory.cells import FOOT_M, heading_key, intact_id, quantity, words
from spanwatch_cloud.inventory.headers import MAX_TITLE_ROWS
from spanwatch_cloud.inventory.national import national_id, state_code
from spanwatch_cloud.inventory.reading import Report, is_not_data
from spanwatch_cloud.inventory.rows import Header, Row
from spanwatch_cloud.inventory.sheets import Sheet, open_sheets
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.typed_numbers import whole_number

MAX_QUANTITY = 1e8
_NUMBER = "(no|nr|num|number|id|code)?"
_HEADINGS = {
    "id": f"strucnum|bid01.*|(bridge|structure){_NUMBER}(008)?",
    "state": "bl01.*|state(code|name)?(001)?",
    "number": f"en|be01.*|(aashto)?(elem|element){_NUMBER}",
    "parent": f"epn|be02.*|(element)?parent(element)?{_NUMBER}",
    "total": "be03.*|(element)?(total|(total)?(qty|quantity))",
    "unit": "units?|uom",
    "span": f"span{_NUMBER}",
    **{f"cs{state}": f"bcs0{state}.*|(cs|(condition)?state){state}(qty|quantity)?" for state in range(1, 5)},
}
_UNITS: dict[str, tuple[Unit, float]] = {
    "ft|lf|feet|foot|lin(ear)?f(ee)?t": ("ft", 1),
    "m|lm|met(re|er)s?": ("ft", 1 / FOOT_M),
    "ft2|sf|sq(uare)?f(ee)?t": ("ft2", 1),
    "m2|sqm|squaremet(re|er)s?": ("ft2", FOOT_M**-2),
    "each|ea|count|pcs|no": ("each", 1),
}


@dataclass(frozen=True)
class ElementEntry:
    where: str
    """Its file and row, for messages."""
    bridges: tuple[str, ...]
    """The ids that its bridge may have, the likeliest first. Empty if the file does not say."""
    structure: str | None
    """The national structure number, as it was written."""
    number: int
    parent: int
    span: str | None
    unit: Unit | None
    total: float
    states: list[float] | None


def read_elements(name: str, file: BinaryIO, on_error: Report) -> Iterator[ElementEntry]:
    """Yield a file's elements. A bad row is reported and left out. Raises SpanwatchError if it has no such table."""
    with open_sheets(name, file, "ELEMENTS") as sheets:
        tables = [(sheet, *found) for sheet in sheets if (found := _find_header(name, sheet))]
        if not tables:
            raise SpanwatchError(
                f"{name}: no header with an 'Element' and a 'Quantity' in the first {MAX_TITLE_ROWS} rows"
            )
        for sheet, header_number, header in tables[: 1 if tables[0][0].separator else None]:
            for number, cells in (each for each in sheet.rows() if each[0] > header_number):
                where, width = f"{name}, {sheet.row_word} {number}", len(header.headings)
                try:
                    if cells is None:
                        raise ValueError("a quotation mark is not closed")
                    if sheet.separator and any(cell.strip() for cell in cells[width:]):
                        raise ValueError(f"{len(cells)} cells under {width} headings")
                    if not is_not_data(header, cells, "number"):
                        yield _entry(where, Row(header, cells + [""] * (width - len(cells)), _refuse))
                except (ValueError, SpanwatchError) as error:
                    on_error(f"{where}: {error}; the row is left out")


def _find_header(name: str, sheet: Sheet) -> tuple[int, Header] | None:
    for number, cells in islice(sheet.rows(), MAX_TITLE_ROWS):
        keys = list(map(heading_key, headings := [words(cell) for cell in cells or ()]))
        found = {what: [i for i, key in enumerate(keys) if re.fullmatch(each, key)] for what, each in _HEADINGS.items()}
        if found["number"] and found["total"]:
            for what, indexes in found.items():
                if numbered := [index for index in indexes if re.search("(no|nr|num|number|id|code)$", keys[index])]:
                    found[what] = indexes = numbered  # beside a column of names
                if indexes[1:]:
                    both = " and ".join(repr(headings[index]) for index in indexes[:2])
                    raise SpanwatchError(f"{name}, {sheet.row_word} {number}: both {both} could be the {what}")
            columns = {what: indexes[0] for what, indexes in found.items() if indexes}
            return number, Header(headings, columns, sheet.separator in (",", None))
    return None


def _entry(where: str, row: Row) -> ElementEntry:
    number, columns = row.required("number", _element_number), row.header.columns
    unit, factor = row.optional("unit", _unit) or (None, 1)
    if unit and number in KINDS and unit != KINDS[number].unit:
        raise ValueError(f"element {number} is counted in {UNITS[KINDS[number].unit]}, not in {row.text('unit')}")

    def amount(text: str) -> float:
        is_grouped = row.header.point_is_decimal and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
        return round(factor * quantity(text.replace(",", "") if is_grouped else text, row.header.point_is_decimal), 2)

    total, states = row.required("total", amount), [row.optional(f"cs{state}", amount) for state in range(1, 5)]
    if any(states) and abs((summed := sum(each or 0 for each in states)) - total) > 0.51:
        raise ValueError(f"its states sum to {summed:g}, and its total is {total:g}")
    given = row.required("id", intact_id) if "id" in columns else None
    national = national_id(row, row.required("state", state_code)) if given and row.text("state") else None
    return ElementEntry(
        *(where, tuple(filter(None, (national, given))), given if national else None, number),
        *(row.optional("parent", whole_number) or 0, words(row.text("span")).removesuffix(".0") or None, unit, total),
        [each or 0 for each in states] if any(states) else None,
    )


def _element_number(text: str) -> int:
    """Its name may follow it."""
    if not 0 < (number := whole_number(re.sub(r"(?<=\d)\s*[-–: ]\s*[^\W\d].*", "", text))) <= MAX_NUMBER:
        raise ValueError("is not an element's number")
    return number


def _unit(text: str) -> tuple[Unit, float]:
    if not (found := [unit for spellings, unit in _UNITS.items() if re.fullmatch(spellings, heading_key(text))]):
        raise ValueError("is not ft, ft², m, m² or each")
    return found[0]


def _refuse(cause: str) -> None:
    raise ValueError(cause)
