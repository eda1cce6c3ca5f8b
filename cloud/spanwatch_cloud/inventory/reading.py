"""Read an inventory of bridges, as people and spreadsheets save it."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from spanwatch_cloud.inventory.cells import heading_key
from spanwatch_cloud.inventory.entries import Entry
from spanwatch_cloud.inventory.headers import NBI, Table, check_header, find_table
from spanwatch_cloud.inventory.national import rejoin_quoted
from spanwatch_cloud.inventory.rows import Header, Row
from spanwatch_cloud.inventory.sheets import MAX_COLUMNS, open_sheets
from spanwatch_shared.errors import SpanwatchError

Report = Callable[[str], None]
_TOTAL = re.compile(r"(?:grand |sub\W?)?(?:totals?|sum)(?:[\W\d]|number|of|bridges|structures|rows)*", re.IGNORECASE)


def read_inventory(name: str, file: BinaryIO, on_error: Report, on_warning: Report) -> Iterator[Entry]:
    """Yield each bridge once, in the file's order. A row that is left out is an error, and a cell only a warning.

    `name` is only for messages, and `file` must be seekable. Raises SpanwatchError if the whole file is unusable;
    only a workbook that is damaged part of the way through does so after the first entry.
    """
    with open_sheets(name, file) as sheets:
        table = find_table(name, sheets, on_error)
        # A hash stands for each entry, so that the national file is not held in memory.
        seen: dict[str, tuple[int, int]] = {}
        row_word = table.sheet.row_word
        for number, entry in _entries(name, table, on_error, on_warning, _latest_years(name, table)):
            digest = hash((entry.name, repr(entry.position), entry.material, entry.spans, entry.length_m))
            digest = hash((digest, *entry.facts.items()))
            first_number, first_digest = seen.setdefault(entry.id, (number, digest))
            if first_number == number:
                yield entry
            elif first_digest != digest:
                on_error(
                    f"{name}, {row_word} {number}: bridge {entry.id} has other values on {row_word} {first_number}; "
                    "the row is left out"
                )
    if not seen:
        raise SpanwatchError(f"{name}: no bridge could be read below the header")


def _latest_years(name: str, table: Table) -> dict[str, int]:
    """Find each bridge's latest year, in a file that has a row for every year."""
    latest: dict[str, int] = {}
    if "year" in table.columns:
        for _, entry in _entries(name, table, lambda _: None, lambda _: None, {}):
            latest[entry.id] = max(entry.year or 0, latest.get(entry.id, 0))
    return latest


def _entries(
    name: str, table: Table, on_error: Report, on_warning: Report, latest_years: dict[str, int]
) -> Iterator[tuple[int, Entry]]:
    header = check_header(name, table, on_error)
    for number, cells in table.sheet.rows():
        if number <= table.header_number:
            continue
        bad_cells: list[str] = []
        try:
            if cells is None:
                raise ValueError("a quotation mark is not closed")
            if is_not_data(header, cells):
                continue
            entry = table.layout.entry(Row(header, _aligned(table, header, cells), bad_cells.append))
        except (ValueError, SpanwatchError) as error:
            on_error(f"{name}, {table.sheet.row_word} {number}: {error}; the row is left out")
            continue
        if entry and (entry.year or 0) >= latest_years.get(entry.id, 0):
            for cause in bad_cells:
                on_warning(f"{name}, {table.sheet.row_word} {number}: {cause}; {entry.id} is read without it")
            yield number, entry


def is_not_data(header: Header, cells: list[str], key: str = "id") -> bool:
    """An empty row, a rule, a row of totals, or the header again."""
    first = next((text for cell in cells if (text := cell.strip(" \t\xa0-=_`\x1a"))), None)
    index = header.columns[key]
    bridge_id = cells[index].strip() if index < len(cells) else ""
    if first is None or _TOTAL.fullmatch(bridge_id or first) or (_TOTAL.fullmatch(first) and cells[0].strip() == first):
        return True
    return bool(bridge_id) and heading_key(bridge_id) == heading_key(header.headings[index])


def _aligned(table: Table, header: Header, cells: list[str]) -> list[str]:
    """One cell under each heading. In text, cells to spare mean that the row's values have shifted."""
    if table.layout is NBI:
        cells = rejoin_quoted(header, cells)
    width = len(header.headings)
    if separator := table.sheet.separator:
        if width < MAX_COLUMNS and any(cell.strip() for cell in cells[width:]):
            raise ValueError(f"{len(cells)} cells under {width} headings; put quotes around a value with {separator!r}")
        if table.layout is NBI and len(cells) <= max(header.columns.values()):
            raise ValueError(f"cut short, at {len(cells)} of {width} cells")
    return cells + [""] * (width - len(cells))
