"""The report's paragraphs, tables and pictures. All text comes in through `text`, which escapes it."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import CondPageBreak, Flowable, Image, LongTable, Paragraph, Table

from spanwatch_cloud.reports.pdf.fonts import BOLD, REGULAR, is_plain, markup, printable

WIDTH_PT = 504
"""Of the text, on A4 and on Letter."""
LABEL_PT = 48
BLACK, GRAY, RULE, SHADE, RED = map(HexColor, ("#1a1a1a", "#555555", "#b8b8b8", "#f0f0f0", "#a31515"))

BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=9, leading=12.5, textColor=BLACK, spaceAfter=4)
TITLE = ParagraphStyle("title", BODY, fontName=BOLD, fontSize=17, leading=21, spaceAfter=3)
HEADING = ParagraphStyle("heading", BODY, fontName=BOLD, fontSize=12, leading=15, spaceBefore=11, spaceAfter=5)
LEAD = ParagraphStyle("lead", BODY, fontName=BOLD, fontSize=10.5, leading=14, spaceBefore=7, spaceAfter=5)
POINT = ParagraphStyle("point", BODY, leftIndent=12, bulletFontName=REGULAR, spaceAfter=2.5)
CELL = ParagraphStyle("cell", BODY, fontSize=8, leading=10.2, spaceAfter=0)
STRONG = ParagraphStyle("strong", CELL, fontName=BOLD)
ALARM = ParagraphStyle("alarm", STRONG, textColor=RED)
SMALL = ParagraphStyle("small", CELL, fontSize=7.2, leading=9.2, textColor=GRAY)
NOTE = ParagraphStyle("note", SMALL, spaceBefore=3)

Cell = str | Flowable | Sequence[Flowable]
_QUALITY = 78


class Heading(Paragraph):
    """A heading that is in the viewer's outline too."""

    def draw(self) -> None:
        self.canv.bookmarkHorizontal(title := self.getPlainText(), 0, self.height)
        self.canv.addOutlineEntry(title, title)
        super().draw()


def text(words: str, style: ParagraphStyle = BODY) -> Flowable:
    if is_plain(words := printable(words)):
        return Paragraph(markup(words), style)
    from spanwatch_cloud.reports.pdf.shaping import ShapedText

    return ShapedText(words, style)


def point(words: str, lead: str = "") -> Flowable:
    if not is_plain(lead + words):
        return text(f"•  {lead} {words}", BODY)
    return Paragraph(f'<font name="{BOLD}">{markup(lead)}</font> {markup(words)}', POINT, bulletText="•")


def heading(words: str, room_pt: float = 90) -> list[Flowable]:
    """Make a heading, on a new page unless there is that much room for it and what follows."""
    return [CondPageBreak(room_pt), Heading(markup(words), HEADING)]


def anchor(number: int) -> Paragraph:
    return Paragraph(f'<a name="finding{number}"/>Finding {number}', LEAD)


def link(number: int) -> Paragraph:
    return Paragraph(f'<a href="#finding{number}"><u>{number}</u></a>', STRONG)


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]], shares: Sequence[float]) -> Table:
    """Make a table whose header is repeated on each page."""
    style: list[Any] = [("BACKGROUND", (0, 0), (-1, 0), SHADE), ("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE)]
    cells = [[text(each, STRONG) for each in header], *rows]
    widths_pt = [WIDTH_PT * share / sum(shares) for share in shares]
    return grid(cells, widths_pt, *style, ("LEFTPADDING", (0, 0), (-1, -1), 4), pad_pt=2.5, repeated=1)


def grid(
    rows: Iterable[Sequence[Cell]], widths_pt: Sequence[float], *style: Any, pad_pt: float = 1, repeated: int = 0
) -> Table:
    pads = {"LEFTPADDING": 0, "RIGHTPADDING": 4, "TOPPADDING": pad_pt, "BOTTOMPADDING": pad_pt}
    plain: list[Any] = [(name, (0, 0), (-1, -1), value) for name, value in (pads | {"VALIGN": "TOP"}).items()]
    plain += [("FONT", (0, 0), (-1, -1), REGULAR, CELL.fontSize, CELL.leading), ("TEXTCOLOR", (0, 0), (-1, -1), BLACK)]
    cells = [[_cell(cell, width - 8) for cell, width in zip(row, widths_pt, strict=True)] for row in rows]
    return LongTable(cells, list(widths_pt), style=[*plain, *style], repeatRows=repeated, hAlign="LEFT")


def _cell(cell: Cell, width_pt: float) -> Cell:
    """Lines of plain text are laid out many times faster than a paragraph."""
    if not isinstance(cell, str):
        return cell
    lines = simpleSplit(cell := printable(cell), REGULAR, CELL.fontSize, width_pt) if is_plain(cell) else None
    if lines is None or any(stringWidth(line, REGULAR, CELL.fontSize) > width_pt for line in lines):
        return text(cell, CELL)
    return "\n".join(lines)


def picture(jpeg: bytes, width_pt: float, height_pt: float) -> Image:
    """Make a picture as large as fits. It is compressed again, since a report may hold hundreds."""
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    height, width = pixels.shape[:2]
    zoom = min(width_pt / width, height_pt / height)
    smaller = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
    return Image(BytesIO(smaller.tobytes()), width * zoom, height * zoom, hAlign="LEFT")
