"""Read `labels.csv`, as people and spreadsheets save it."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.signatures.tiles import Box

COLUMNS = ("photo", "x", "y", "width", "height", "cracked")
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
# Pixels are whole, so 1,024 and 1.024 can only be a thousand and twenty-four.
_WHOLE_NUMBER = re.compile(r"\+?(\d+|[1-9]\d{0,2}(?:[,.'’\s]\d{3})+)(?:[.,]0{1,2})?")

LabelledBoxes = list[tuple[Box, bool]]


def read_label_file(path: Path, on_error: Callable[[str], None]) -> dict[str, LabelledBoxes]:
    """Each photo's boxes and whether they are cracked. A bad row is reported and the rest are kept."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise SpanwatchError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    start, delimiter, header = _find_header(path, lines)
    boxes = defaultdict(list)
    for number, line in enumerate(lines[start + 1 :], start + 2):
        try:
            cells = _cells(line, delimiter)
            if not any(cells) or [cell.lower() for cell in cells] == header:
                continue
            row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
            box = Box(*(_pixels(key, row[key]) for key in Box._fields))
            if not (row["photo"] and box.width and box.height):
                raise ValueError("a row needs a photo, and a width and height above 0")
            cracked = _truth(row["cracked"])
        except (ValueError, csv.Error) as error:
            on_error(f"{path}, line {number}: {error}")
        else:
            boxes[row["photo"].replace("\\", "/")].append((box, cracked))
    return boxes


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            header = _cells(line[:10_000].lower(), delimiter)
            if all(header.count(column) == 1 for column in COLUMNS):
                return index, delimiter, header
    raise SpanwatchError(f"{path}: no header row that has each of the columns {', '.join(COLUMNS)} once")


def _pixels(column: str, text: str) -> int:
    if not (match := _WHOLE_NUMBER.fullmatch(text)):
        raise ValueError(f"{column} is {text!r}, which is not a whole number of pixels")
    return int(re.sub(r"\D", "", match[1]))


def _truth(text: str) -> bool:
    if (truth := _TRUTH.get(re.sub(r"[.,]0+$", "", text.lower()))) is None:
        raise ValueError(f"cracked is {text!r}; write 1 or 0")
    return truth
