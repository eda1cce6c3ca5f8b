"""Find the header row of an inventory, and the kind of inventory that it heads."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from spanwatch_cloud.inventory import agency, national
from spanwatch_cloud.inventory.cells import words
from spanwatch_cloud.inventory.entries import Entry
from spanwatch_cloud.inventory.rows import Header, Row
from spanwatch_cloud.inventory.sheets import MAX_COLUMNS, SAVE_AS, Sheet
from spanwatch_shared.errors import SpanwatchError

MAX_TITLE_ROWS = 50
MAX_HEADING_CHARS = 60


@dataclass(frozen=True)
class Layout:
    meaning: Callable[[str], str | None]  # of a heading
    entry: Callable[[Row], Entry | None]
    state_heading: str | None = None


NBI = Layout(national.nbi_meaning, national.nbi_entry, "STATE_CODE_001")
SNBI = Layout(national.snbi_meaning, national.decimal_entry, "BL01")
INFOBRIDGE = Layout(national.infobridge_meaning, national.decimal_entry, "'1 - State Code'")
AGENCY = Layout(agency.meaning, agency.entry)


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    header_number: int
    headings: list[str]
    layout: Layout
    columns: dict[str, list[int]]  # by meaning

    def score(self) -> tuple[int, int]:
        """Rate the header. A title, or a header split at the wrong separator, can look like one, but less so."""
        return len(self.columns), sum(map(bool, self.headings))


def find_table(name: str, sheets: list[Sheet], on_error: Callable[[str], None]) -> Table:
    tables = [table for sheet in sheets if (table := _best_table(sheet))]
    if not tables:
        raise SpanwatchError(
            f"{name}: no header with a column such as 'ID', 'Bridge No.' or 'STRUCTURE_NUMBER_008' in the first "
            f"{MAX_TITLE_ROWS} rows; add one, or if this is not a table, {SAVE_AS}"
        )
    best = max(tables, key=Table.score)
    for other in tables:
        if other is not best and other.sheet.separator is None:
            on_error(
                f"{name}, {other.sheet.row_word} {other.header_number}: this sheet is left out, because only one is "
                "read; if it lists bridges, save it as a file of its own"
            )
    return best


def check_header(name: str, table: Table, on_error: Callable[[str], None]) -> Header:
    """Give each meaning its column, and report what is amiss. Two columns with one meaning are both left out."""
    where = f"{name}, {table.sheet.row_word} {table.header_number}"
    if table.layout.state_heading and "state" not in table.columns:
        raise SpanwatchError(f"{where}: no column {table.layout.state_heading}, which is part of a bridge's id")
    columns = {}
    for meaning, indexes in table.columns.items():
        if len(indexes) == 1:
            columns[meaning] = indexes[0]
            continue
        both = " and ".join(repr(table.headings[index]) for index in indexes[:2])
        if meaning in ("id", "state", "record"):
            raise SpanwatchError(f"{where}: both {both} could be the {meaning}; rename one, say to 'Other {meaning}'")
        on_error(f"{where}: both {both} could be the {meaning}, so neither is used; rename one")
    for one, other in (("latitude", "longitude"), ("longitude", "latitude")):
        if one in table.columns and other not in table.columns:
            on_error(f"{where}: there is a {one} column but no {other} column, so it is not used")
    return Header(table.headings, columns, point_is_decimal=table.sheet.separator in (",", None))


def _best_table(sheet: Sheet) -> Table | None:
    tables = []
    for number, cells in islice(sheet.rows(), MAX_TITLE_ROWS):
        headings = [words(cell, MAX_HEADING_CHARS) for cell in (cells or [])[:MAX_COLUMNS]]
        for layout in (NBI, SNBI, INFOBRIDGE, AGENCY):
            if columns := _columns(layout, headings):
                tables.append(Table(sheet, number, headings, layout, columns))
                break
    return max(tables, key=lambda table: len(table.columns), default=None)


def _columns(layout: Layout, headings: list[str]) -> dict[str, list[int]] | None:
    columns = defaultdict(list)
    for index, heading in enumerate(headings):
        if heading and (meaning := layout.meaning(heading)):
            columns[meaning].append(index)
    # By itself, a cell that says "No" or "Bridge" is more likely data or a title.
    if (other := columns.pop("other id", None)) and columns:
        columns.setdefault("id", other)
    if state_name := columns.pop("state name", None):
        columns.setdefault("state", state_name)
    return dict(columns) if "id" in columns else None
