"""What the pages share. Streamlit reads most text as Markdown, so users' text is drawn only through these."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from typing import Any

import streamlit as st

from spanwatch_cloud.actions.people import Person, signed_in
from spanwatch_cloud.store.database import Session, Store, StoreUnavailableError
from spanwatch_cloud.store.tables import FindingRow
from spanwatch_shared.console import count

SIGNED_OUT = "You are signed out. Open a new sign-in link to go on."
NO_DATABASE = "The database is not available. Try again in a minute."
_CELL = "padding: .5rem 1rem .5rem 0; border-bottom: 1px solid #8884; text-align: left; overflow-wrap: anywhere"


@dataclass(frozen=True)
class Visit:
    """The pages' only way to the store. The gate saw the socket open, but the sign-in may have ended since."""

    store: Store
    secret: str
    person: Person
    pages: dict[str, Any]

    def reading(self) -> AbstractContextManager[Session]:
        return self._checked(self.store.reading())

    def writing(self) -> AbstractContextManager[Session]:
        return self._checked(self.store.writing())

    @contextmanager
    def _checked(self, transaction: AbstractContextManager[Session]) -> Iterator[Session]:
        try:
            with transaction as session:
                if signed_in(session, self.secret) == self.person:
                    yield session
                    return
            st.info(SIGNED_OUT)
        except StoreUnavailableError:
            st.error(NO_DATABASE)
        st.stop()

    def link(self, page: str, label: str, target: str | None = None) -> None:
        """`label` is Markdown, so it is always our own text."""
        st.page_link(self.pages[page], label=label, query_params={"id": target} if target else None)


def title(text: str) -> None:
    st.html(f'<h1 style="margin: 0; font-size: 2.1rem; overflow-wrap: anywhere">{escape(text)}</h1>')


def heading(text: str, below: str = "") -> None:
    st.html(
        f'<div style="overflow-wrap: anywhere"><strong style="font-size: 1.15rem">{escape(text)}</strong><br>'
        f'<span style="opacity: .75">{escape(below)}</span></div>'
    )


def note(text: str) -> None:
    st.html(f'<div style="opacity: .75; font-size: .9rem; overflow-wrap: anywhere">{escape(text)}</div>')


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag} style={_CELL!r}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    lines = [line("th", header) if header else "", *(line("td", row) for row in rows)]
    st.html(f'<table style="width: 100%; border-collapse: collapse">{"".join(lines)}</table>')


def pager(total: int, size: int) -> slice:
    """Draws a page chooser if there is more than one page."""
    if (pages := -(-total // size)) <= 1:
        return slice(0, size)
    page = st.pagination(pages)
    return slice((page - 1) * size, page * size)


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, unit_s in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= unit_s:
            return f"{count(int(seconds // unit_s), unit)} ago"
    return "just now"


def chance(score: float) -> str:
    """Never 100%: no model is that sure."""
    return f"{min(score, 0.99):.0%}"


def finding_facts(finding: FindingRow) -> list[tuple[str, str]]:
    frame, box = finding.sightings[0].frame, finding.sightings[0].box
    extent = f"{box.width:,} × {box.height:,} px"
    if frame.mm_per_px:
        extent = f"{box.width * frame.mm_per_px:,.0f} × {box.height * frame.mm_per_px:,.0f} mm"
    time = f"{frame.captured_at or frame.read_at:%Y-%m-%d %H:%M} UTC"
    facts = {
        "Photo": frame.name,
        "View": frame.view,
        "Extent": f"{count(finding.tiles, 'tile')}, within {extent}{'' if frame.mm_per_px else ' (no scale)'}",
        "Taken" if frame.captured_at else "Read": time + " (doubtful clock)" * frame.time_doubtful,
        "Position": None if frame.latitude is None else f"{frame.latitude:.5f}, {frame.longitude:.5f}",
    }
    return [(name, value) for name, value in facts.items() if value]
