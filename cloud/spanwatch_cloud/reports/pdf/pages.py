"""The paper, and what is on every page."""

from collections.abc import Sequence
from typing import Any, BinaryIO

from reportlab import rl_config
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Flowable, Frame, PageTemplate

from spanwatch_cloud.findings import wording
from spanwatch_cloud.reports.pdf.fonts import ONE_AT_A_TIME, REGULAR
from spanwatch_cloud.reports.pdf.layout import GRAY, RULE, SMALL, WIDTH_PT, text
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.tables import BridgeRow, now

_MARGIN_PT, _FOOT_PT, _SUBJECT_PT = 54, 32, 240

rl_config.useA85 = 0  # which would make each picture a quarter larger


def print_pages(story: Sequence[Flowable], bridge: BridgeRow, subject: str, chosen: Preferences, out: BinaryIO) -> None:
    """Print the story with headers and page numbers: on Letter for those who read inches, and otherwise on A4."""
    width, height = paper = LETTER if chosen.units == "in" else A4
    left, made = (width - WIDTH_PT) / 2, wording.local(now(), chosen)
    name = bridge.id if bridge.name == bridge.id else f"{bridge.id} · {bridge.name}"
    running = _one_line(f"Bridge {name}", WIDTH_PT - _SUBJECT_PT)

    class Counting(Canvas):
        """Each page refers to a form for its number, which is filled in once the total is known."""

        def save(self) -> None:
            for page in range(1, (total := self.getPageNumber() - 1) + 1):
                self.beginForm(f"page{page}")
                _small(self).drawRightString(left + WIDTH_PT, _FOOT_PT, f"Page {page} of {total}")
                self.endForm()
            super().save()

    def margins(canvas: Canvas, _document: Any) -> None:
        canvas.saveState()
        running.drawOn(canvas, left, height - 38)
        _small(canvas).drawRightString(left + WIDTH_PT, height - 36, subject)
        canvas.drawString(left, _FOOT_PT, wording.SCOPE)
        canvas.drawString(left, _FOOT_PT - 10, f"Made by spanwatch on {made}")
        canvas.setStrokeColor(RULE)
        canvas.setLineWidth(0.4)
        for y in (height - 42, _FOOT_PT + 11):
            canvas.line(left, y, left + WIDTH_PT, y)
        canvas.doForm(f"page{canvas.getPageNumber()}")
        canvas.restoreState()

    frame = Frame(left, _MARGIN_PT, WIDTH_PT, height - 2 * _MARGIN_PT, 0, 0, 0, 0)
    about: dict[str, Any] = {"title": f"{name}: {subject}", "author": "", "subject": "", "creator": "spanwatch"}
    document = BaseDocTemplate(out, pagesize=paper, initialFontName=REGULAR, lang="en", **about)
    document.addPageTemplates(PageTemplate(frames=[frame], onPage=margins))
    with ONE_AT_A_TIME:
        document.build(list(story), canvasmaker=Counting)


def _small(canvas: Canvas) -> Canvas:
    canvas.setFont(REGULAR, SMALL.fontSize)
    canvas.setFillColor(GRAY)
    return canvas


def _one_line(words: str, width_pt: float) -> Flowable:
    """Cut short if need be. The first page has it all."""
    line = text(words, SMALL)
    while line.wrap(width_pt, SMALL.leading)[1] > SMALL.leading:
        words = words[: len(words) * 19 // 20]
        line = text(f"{words}…", SMALL)
    return line
