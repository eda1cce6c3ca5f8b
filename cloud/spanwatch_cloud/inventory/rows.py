"""A row's cells by what they mean, whichever kind of inventory it is from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from spanwatch_cloud.inventory.cells import DateCell, says_nothing, words
from spanwatch_cloud.inventory.entries import Position

T = TypeVar("T")

# East Asian keyboards type numbers in these.
_FULL_WIDTH = {ord(char) + 0xFEE0: char for char in "0123456789+-."}


@dataclass(frozen=True)
class Header:
    headings: list[str]
    columns: dict[str, int]  # by meaning
    point_is_decimal: bool  # whether 1.234 can only be a little more than one


@dataclass(frozen=True)
class Row:
    header: Header
    cells: list[str]  # at least as many as there are headings
    on_bad_cell: Callable[[str], None]

    def text(self, meaning: str) -> str:
        if (index := self.header.columns.get(meaning)) is None:
            return ""
        text = self.cells[index]
        if not isinstance(text, DateCell):
            text = (text if text.isascii() else text.translate(_FULL_WIDTH)).replace("\0", "").strip()
        return "" if says_nothing(text) else text

    def required(self, meaning: str, parse: Callable[[str], T]) -> T:
        """Parse a cell, or raise a ValueError that costs the row."""
        heading = self.header.headings[self.header.columns[meaning]]
        if not (text := self.text(meaning)):
            raise ValueError(f"{heading} is missing")
        try:
            return parse(text)
        except ValueError as error:
            raise ValueError(f"{heading} {words(text, 70)!r} {error}") from error

    def optional(self, meaning: str, parse: Callable[[str], T]) -> T | None:
        """Parse a cell if it is filled. A bad one is reported, and costs only itself."""
        try:
            return self.required(meaning, parse) if self.text(meaning) else None
        except ValueError as error:
            self.on_bad_cell(str(error))
            return None

    def position(self, latitude: Callable[[str], float], longitude: Callable[[str], float]) -> Position | None:
        """Parse the latitude and longitude. Zeros are how inventories write an unknown position."""
        if not (self.text("latitude").strip("0.,") or self.text("longitude").strip("0.,")):
            return None
        if not {"latitude", "longitude"} <= self.header.columns.keys():
            return None  # named once, with the header
        try:
            return self.required("latitude", latitude), self.required("longitude", longitude)
        except ValueError as error:
            self.on_bad_cell(str(error))
            return None
