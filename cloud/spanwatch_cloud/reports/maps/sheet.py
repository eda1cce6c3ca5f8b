"""The map sheet: a page for each surface, with a legend and a title block."""

from collections.abc import Sequence
from io import BytesIO
from typing import BinaryIO

from reportlab.lib.pagesizes import A3, TABLOID, landscape
from reportlab.pdfgen.canvas import Canvas
from sqlalchemy.orm import Session

from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.maps import SurfaceMap
from spanwatch_cloud.queries.maps import facts_of
from spanwatch_cloud.reports.pdf.fonts import ONE_AT_A_TIME, REGULAR
from spanwatch_cloud.reports.pdf.layout import BLACK, CELL, SMALL, STRONG, grid, text
from spanwatch_cloud.reports.pdf.map_drawing import MapDrawing, legend
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import BridgeRow, now

_MARGIN_PT, _TITLE_PT, _PNG_PX_IN_PT = 28, 112, 2.5


def write_sheets(session: Session, bridge: BridgeRow, surfaces: Sequence[SurfaceMap], out: BinaryIO) -> None:
    """Write a PDF on A3, or on 11 × 17 in for those who read inches."""
    chosen = preferences(session)
    paper_name, paper = ("A3", landscape(A3)) if chosen.units == "mm" else ("11 × 17 in", landscape(TABLOID))
    width, height = (side - 2 * _MARGIN_PT for side in paper)
    with ONE_AT_A_TIME:
        canvas = Canvas(out, paper)
        canvas.setTitle(f"{bridge.name}: defect map")
        for number, surface in enumerate(surfaces, 1):
            drawing = MapDrawing(session, surface, chosen, width - 24, height - _TITLE_PT - 24)
            facts = facts_of(surface, chosen)
            cells = {
                "Bridge": bridge.id if bridge.name == bridge.id else f"{bridge.id} · {bridge.name}",
                "Defect map of": surface.name,
                "Inspection": wording.inspection(max(frame.inspection for frame in surface.frames)),
                "Drawn at": f"1 : {drawing.ratio:g} on {paper_name}" if drawing.ratio else "no scale",
                "Sheet": f"{number} of {len(surfaces)}; surface {surface.id}",
                "Made": f"by spanwatch on {wording.local(now(), chosen)}",
                **facts,
            }
            boxes = [
                [text(label, SMALL), text(said[:150], CELL if label in facts else STRONG)]
                for label, said in cells.items()
            ]
            lines = ("GRID", (0, 0), (-1, -1), 0.5, BLACK), ("LEFTPADDING", (0, 0), (-1, -1), 5)
            title = grid([boxes[:6], boxes[6:]], [width / 6] * 6, *lines, pad_pt=3)
            y = _MARGIN_PT + title.wrapOn(canvas, width, height)[1]
            title.drawOn(canvas, _MARGIN_PT, _MARGIN_PT)
            key_pt = (key := legend([surface])).wrapOn(canvas, width - 24, height)[1]
            key.drawOn(canvas, _MARGIN_PT + 12, y + 6)
            drawing.drawOn(canvas, _MARGIN_PT + 12, (y + key_pt + 6 + _MARGIN_PT + height - drawing.height) / 2)
            canvas.rect(_MARGIN_PT, _MARGIN_PT, width, height)
            canvas.setFont(REGULAR, SMALL.fontSize)
            canvas.drawString(
                _MARGIN_PT, _MARGIN_PT - 11, f"{wording.SCOPE} States are suggestions until an engineer rates."
            )
            canvas.showPage()
        canvas.save()


def write_png(session: Session, bridge: BridgeRow, surfaces: Sequence[SurfaceMap], out: BinaryIO) -> None:
    """Write the first surface's sheet as a picture."""
    from pypdfium2 import PdfDocument

    write_sheets(session, bridge, surfaces[:1], pdf := BytesIO())
    with ONE_AT_A_TIME, PdfDocument(pdf.getvalue()) as document:
        document[0].render(_PNG_PX_IN_PT).to_pil().save(out, "PNG", dpi=(72 * _PNG_PX_IN_PT,) * 2, compress_level=3)
