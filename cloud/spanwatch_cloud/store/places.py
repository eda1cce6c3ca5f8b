"""One spelling for each place on a bridge: the first that was typed."""

import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import FrameRow, ViewRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name, fold

MATERIALS = ("reinforced", "prestressed")


def place_key(field: str, text: str) -> str:
    """Give what all spellings of a place share. Letter case does not count, and "Span 02" is span 2."""
    key = fold(text)
    return re.sub(r"\A(span(?:[\s.:#-]+|(?=\d)))*(?=\w)(0+(?=\d))?", "", key) if field == "span" else key


def spell_place(session: Session, bridge: str | None, field: str, text: str | None) -> str | None:
    """Spell a span, element, face or material as the bridge has it already, or else as it was typed."""
    if not text or not text.strip():
        return None
    key = place_key(field, typed := clean_name(text))
    if field == "material":
        if key not in MATERIALS:
            raise SpanwatchError(f"the material must be {' or '.join(MATERIALS)}")
        return key
    of_frames, of_views = (select(getattr(row, field)).where(row.bridge == bridge) for row in (FrameRow, ViewRow))
    known = filter(None, session.scalars(of_frames.union(of_views)))
    return min((each for each in known if place_key(field, each) == key), default=typed)


def span_order(span: str | None) -> tuple[bool, list[str]]:
    """Give the key by which spans sort: 2 before 10, and none last."""
    parts = re.split(r"(\d+)", place_key("span", span or ""))
    return span is None, [part.zfill(8) if part.isdigit() else part for part in parts]
