"""CSV, XLSX, XML and JSON files as streams of numbered rows of text."""

import csv
import io
import re
import warnings
import zipfile
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from typing import Any, BinaryIO

from spanwatch_cloud.inventory.cells import DateCell
from spanwatch_cloud.inventory.records import Record, json_records, xml_records
from spanwatch_shared.errors import SpanwatchError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_LINE_CHARS = 100_000
MAX_LINES_IN_ROW = 100
MAX_SHEETS = 100
MAX_UNPACKED_BYTES = 5_000_000_000
# Sheets are streamed, but a workbook's shared text and styles are held in memory whole.
MAX_HELD_BYTES = 200_000_000
# Real sheets pack about 10 to 1.
MAX_PACKING_RATIO = 100

SAVE_AS = "save it as CSV UTF-8 or XLSX"

# A row that cannot be split into cells is None.
Rows = Iterator[tuple[int, list[str] | None]]


@dataclass(frozen=True)
class Sheet:
    """One way to see a table in a file: a workbook's sheet, or text split at one separator."""

    row_word: str  # what a message puts before a row's number
    separator: str | None  # None in a workbook
    rows: Callable[[], Rows]  # starts again from the top


@contextmanager
def open_sheets(name: str, file: BinaryIO, inner: str | None = None) -> Iterator[list[Sheet]]:
    """Open a file by its content, because uploads are often misnamed. `file` is left open.

    Of JSON, the rows are the bridges, or else their `inner` records.
    """
    if not file.seekable():
        raise SpanwatchError(f"{name}: a table cannot be read from a pipe; save it as a file")
    if (size := file.seek(0, io.SEEK_END)) > MAX_BYTES:
        raise SpanwatchError(f"{name}: larger than {MAX_BYTES // 10**6:,} MB; split it")
    file.seek(0)
    start = file.read(1000).removeprefix(BOM_UTF8).lstrip()
    file.seek(0)
    if re.match(rb"<(\?xml|!--|FHWA)", start, re.IGNORECASE):
        yield [_records(name, partial(xml_records, name, file))]
    elif re.match(rb'\[\s*[{\]]|\{\s*"', start):
        yield [_records(name, json_records(name, file, inner).__iter__)]
    else:
        with _workbook(name, file, size) if start.startswith(b"PK\x03\x04") else _text(name, file) as sheets:
            yield sheets


def _records(name: str, read: Callable[[], Iterator[Record]]) -> Sheet:
    """The header is row 0."""
    keys = dict[str, None]()
    for number, record in enumerate(read()):
        keys |= dict.fromkeys(key for key, value in record.items() if not isinstance(value, list | dict))
        if number >= MAX_ROWS or len(keys) > MAX_COLUMNS:
            raise SpanwatchError(f"{name}: more than {MAX_ROWS:,} records or {MAX_COLUMNS:,} fields; split it")

    def rows() -> Rows:
        yield 0, list(keys)
        for number, record in enumerate(read(), 1):
            yield number, ["" if (value := record.get(key)) is None else str(value) for key in keys]

    return Sheet("record", None, rows)


def _too_many_rows(name: str) -> SpanwatchError:
    return SpanwatchError(f"{name}: more than {MAX_ROWS:,} rows; split it")


@contextmanager
def _text(name: str, file: BinaryIO) -> Iterator[list[Sheet]]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    try:
        _check_text(name, text)
        text.seek(0)
        declared = re.fullmatch(r'"?sep=([^\w"\n])\W*', text.readline(100), re.IGNORECASE)
        separators = dict.fromkeys((declared[1] if declared else "") + ",;\t|")
        yield [Sheet("line", each, partial(_text_rows, text, each)) for each in separators]
    finally:
        if not file.closed:
            text.detach()


def _check_text(name: str, text: io.TextIOWrapper) -> None:
    """A quick pass over everything, so that an unusable file is refused before its first bridge is imported."""
    lines = unfinished = 0
    try:
        while block := text.read(MAX_LINE_CHARS):
            if (lines := lines + block.count("\n")) > MAX_ROWS:
                raise _too_many_rows(name)
            head, ended, _ = block.partition("\n")
            if unfinished + len(head) > MAX_LINE_CHARS:
                raise SpanwatchError(f"{name}: has a line of more than {MAX_LINE_CHARS:,} characters; {SAVE_AS}")
            unfinished = len(block) - block.rfind("\n") - 1 if ended else unfinished + len(block)
    except UnicodeDecodeError as error:
        raise SpanwatchError(f"{name}: not UTF-8 text; {SAVE_AS}") from error


def _text_rows(text: io.TextIOWrapper, separator: str) -> Rows:
    """A quoted cell may span lines, but a stray quotation mark costs only its own line."""
    text.seek(0)
    ahead: deque[str] = deque()
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while len(taken) < MAX_LINES_IN_ROW:
            taken.append(ahead.popleft() if ahead else text.readline())
            yield taken[-1]
            if not taken[-1]:
                return

    number = 1
    while True:
        taken.clear()
        try:
            cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
            if len(taken) > 1:
                unpadded = (re.sub(r'" +', '"', line) if '" ' in line else line for line in taken)
                next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            ahead.extendleft(reversed(taken[1:]))
            yield number, None
            number += 1
        else:
            if not taken[0]:
                return
            yield number, cells
            number += len(taken)


@contextmanager
def _workbook(name: str, file: BinaryIO, size: int) -> Iterator[list[Sheet]]:
    import openpyxl

    with _named_if_damaged(name), warnings.catch_warnings(action="ignore"):  # about styles, which are not used
        _check_unpacked_size(name, file, size)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        visible = [each for each in book.worksheets if each.sheet_state == "visible"]
        if len(visible) > MAX_SHEETS:
            raise SpanwatchError(f"{name}: more than {MAX_SHEETS} sheets; save the list of bridges by itself")
        yield [Sheet(f"sheet {each.title!r}, row", None, partial(_sheet_rows, name, each)) for each in visible]


@contextmanager
def _named_if_damaged(name: str) -> Iterator[None]:
    try:
        yield
    except SpanwatchError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and the XML parser raise
        raise SpanwatchError(
            f"{name}: damaged, or not an XLSX workbook; unpack it if it is a ZIP, or {SAVE_AS}"
        ) from error


def _check_unpacked_size(name: str, file: BinaryIO, size: int) -> None:
    """The declared sizes can be trusted, because zipfile never unpacks past them."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise zipfile.BadZipFile("no workbook inside")
    total = sum(part.file_size for part in parts)
    held = sum(part.file_size for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/")))
    if total > min(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * max(size, 100_000)) or held > MAX_HELD_BYTES:
        raise SpanwatchError(f"{name}: unpacks to {total // 10**6:,} MB, which is too much; save it as CSV UTF-8")


def _sheet_rows(name: str, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs declare too few rows
    with _named_if_damaged(name):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > MAX_ROWS:
                raise _too_many_rows(name)
            yield number, [_cell_text(cell) for cell in cells[:MAX_COLUMNS]]


def _cell_text(cell: Any) -> str:
    """Close to what the spreadsheet shows, but never rounded."""
    value = cell.value
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    if not isinstance(value, int | float):
        return DateCell(value.date() if isinstance(value, datetime) and value.time() == time() else value)
    shown = cell.number_format if cell.has_style else ""
    # A spreadsheet keeps 15 digits, so a longer number has lost its end.
    if "E+" in shown or abs(value) >= 1e15:
        return f"{value:.14E}"
    return f"{value:.15g}".zfill(0 if shown.strip("0") else len(shown))
