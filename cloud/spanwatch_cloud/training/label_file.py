"""Read `labels.csv`, as people and spreadsheets save it."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from spanwatch_cloud.inventory.sheets import Rows, Sheet, open_sheets
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.signatures.tiles import Box
from spanwatch_shared.typed_numbers import whole_number

COLUMNS = ("photo", "x", "y", "width", "height", "cracked")
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}

LabelledBoxes = list[tuple[Box, bool]]


def read_label_file(path: Path, on_error: Callable[[str], None]) -> dict[str, LabelledBoxes]:
    """Read each photo's boxes and whether they are cracked. A bad row is reported and the rest are kept."""
    boxes = defaultdict(list)
    with path.open("rb") as file, open_sheets(str(path), file) as sheets:
        header, rows, row_word = _find_header(path, sheets)
        for number, cells in rows:
            try:
                if cells is None:
                    raise ValueError("a quotation mark is not closed")
                if not any(cells := [cell.strip() for cell in cells]) or [cell.lower() for cell in cells] == header:
                    continue
                row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
                box = Box(*(_pixels(key, row[key]) for key in Box._fields))
                if not (row["photo"] and box.width and box.height):
                    raise ValueError("a row needs a photo, and a width and height above 0")
                cracked = _truth(row["cracked"])
            except ValueError as error:
                on_error(f"{path}, {row_word} {number}: {error}")
            else:
                boxes[row["photo"].replace("\\", "/")].append((box, cracked))
    return boxes


def _find_header(path: Path, sheets: list[Sheet]) -> tuple[list[str], Rows, str]:
    for sheet in sheets:
        for _, cells in islice(rows := sheet.rows(), 50):
            header = [cell.strip().lower() for cell in cells or []]
            if all(header.count(column) == 1 for column in COLUMNS):
                return header, rows, sheet.row_word
    raise SpanwatchError(f"{path}: no header row that has each of the columns {', '.join(COLUMNS)} once")


def _pixels(column: str, text: str) -> int:
    try:
        return whole_number(text)
    except ValueError:
        raise ValueError(f"{column} is {text!r}, which is not a whole number of pixels") from None


def _truth(text: str) -> bool:
    if (truth := _TRUTH.get(re.sub(r"[.,]0+$", "", text.lower()))) is None:
        raise ValueError(f"cracked is {text!r}; write 1 or 0")
    return truth
