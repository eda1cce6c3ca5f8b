"""Write a study's tables as CSV, its figures as PNG, and both into one page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from spanwatch_cloud.reports.export import csv_line
from spanwatch_shared.console import one_line

Cell = str | int | float | None
_DPI = 130


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    float_format: str = ".3f"

    @property
    def written(self) -> list[list[str]]:
        """The rows as text, as people read them."""
        return [[_written(value, self.float_format) for value in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        return [not any(isinstance(value, str) for value in column) for column in zip(*self.rows, strict=True)]


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str]
    tables: Sequence[Table] = ()
    figures: dict[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    name: str
    """Every file's name starts with it, so that both studies can share a folder."""
    title: str
    paper: str
    sections: Sequence[Section]
    headline: Table
    splits: Table
    """A row for each crop: too long for the page."""
    errors: Sequence[str]


def write_page(page: Page, out: Path) -> Path:
    for table in (page.splits, *(table for section in page.sections for table in section.tables)):
        rows = ([float(f"{value:.6g}") if isinstance(value, float) else value for value in row] for row in table.rows)
        lines = map(csv_line, (table.header, *rows))
        (out / f"{page.name}-{table.name}.csv").write_text("".join(lines), "utf-8", newline="")
    pictures = {}
    for section in page.sections:
        for name, figure in section.figures.items():
            figure.savefig(png := io.BytesIO(), format="png", dpi=_DPI)
            (out / f"{page.name}-{name}.png").write_bytes(png.getvalue())
            pictures[name] = base64.b64encode(png.getvalue()).decode()
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = templates.from_string((files(__package__) / "page.html").read_text("utf-8"))
    (target := out / f"{page.name}.html").write_text(template.render(page=page, pictures=pictures), "utf-8")
    return target


def _written(value: Cell, float_format: str) -> str:
    if isinstance(value, float):
        return format(value, float_format)
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else one_line(value)
