"""Streamlit reads most text as Markdown, so users' text is drawn only through these, which escape all but `Html`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from spanwatch_shared.console import count

Html = Markup


def tag(name: str, *children: object, **attributes: str) -> Html:
    said = (Html(' {}="{}"').format(key.rstrip("_").replace("_", "-"), value) for key, value in attributes.items())
    return Html("<{0}{1}>{2}</{0}>").format(name, join(said, ""), join(children, ""))


def join(parts: Iterable[object], between: str = " ") -> Html:
    return Html.escape(between).join(Html.escape(part) for part in parts if part not in (None, ""))


def address(page: str, **query: object) -> str:
    return f"/{page}?{urlencode(query)}" if query else f"/{page}"


def link(label: object, page: str, **query: object) -> Html:
    return tag("a", label, href=address(page, **query), class_="sw-link")


def button_link(label: str, href: str) -> Html:
    return tag("a", label, href=href, download="", class_="sw-button")


def faint(*text: object) -> Html:
    return tag("span", *text, class_="sw-faint")


def lines(*parts: object) -> Html:
    return join((tag("div", part) for part in parts if part), "")


def badge(text: str, tone: str) -> Html:
    """Make a badge whose words say it all. The colour only helps."""
    return tag("span", text, class_=f"sw-badge sw-{tone}")


def show(*parts: object) -> None:
    st.html(tag("div", join(parts), class_="sw"))


def title(text: str, *below: object) -> None:
    show(tag("h1", text), tag("div", join(below, " · "), class_="sw-faint") if below else None)


def heading(text: object, below: object = None) -> None:
    show(tag("h2", text), faint(below) if below else None)


def note(*text: object) -> None:
    show(faint(join(text)))


def notice(text: object, tone: str = "plain") -> None:
    show(tag("div", text, class_=f"sw-notice sw-{tone}", role="alert" if tone == "bad" else "status"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    head = tag("tr", *(tag("th", each) for each in header)) if header else None
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    show(tag("div", tag("table", head, *body), class_="sw-scroll"))


def facts(pairs: Iterable[tuple[str, object]]) -> None:
    table((), ((faint(name), value) for name, value in pairs if value not in (None, "")))


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, unit_s in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= unit_s:
            return f"{count(int(seconds // unit_s), unit)} ago"
    return "just now"
