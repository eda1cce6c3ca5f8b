"""Streamlit reads most text as Markdown, so users' text is drawn only through these, which escape all but `Html`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import repeat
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


def page_button(label: str, page: str, **query: object) -> Html:
    return tag("a", label, href=address(page, **query), class_="sw-link sw-button")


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
    show(tag("div", tag("h1", text), faint(join(below, " · ")), class_="sw-title"))


def heading(text: object, below: object = None) -> None:
    show(tag("h2", text), faint(below) if below else None)


def note(*text: object) -> None:
    show(faint(join(text)))


def message(text: object, tone: str, **attributes: str) -> Html:
    return tag("div", text, class_=f"sw-notice sw-{tone}", role="alert" if tone == "bad" else "status", **attributes)


def notice(text: object, tone: str = "plain") -> None:
    show(message(text, tone))


def row(*parts: object) -> None:
    show(tag("div", *parts, class_="sw-row"))


def copyable(text: str) -> Html:
    return tag("div", tag("code", text), tag("button", "Copy", type="button"), class_="sw-copy")


def card(picture: str, alt: str, *below: object, href: str | None = None) -> Html:
    """Make a picture with lines below it, which is a link if it has an address."""
    content = Html('<img src="{}" alt="{}" loading="lazy">').format(picture, alt), tag("div", lines(*below))
    return tag("a", *content, href=href, class_="sw-link sw-card") if href else tag("div", *content, class_="sw-card")


def cards(some: Iterable[Html], small: bool = False) -> None:
    show(tag("div", *some, class_="sw-cards sw-small" if small else "sw-cards"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Draw a table. On a phone, each row of one with a header becomes a list."""

    def cell(content: object, name: str) -> Html:
        return tag("td", None if content in (None, "") else tag("div", content), data_name=name)

    head = tag("tr", *(tag("th", each) for each in header)) if header else None
    body = (tag("tr", *map(cell, each, header or repeat(""))) for each in rows)
    show(tag("table", head, *body, class_="sw-listing" if header else "sw-pairs"))


def facts(pairs: Iterable[tuple[str, object]]) -> None:
    rows = (tag("tr", tag("td", faint(name)), tag("td", value)) for name, value in pairs if value not in (None, ""))
    show(tag("table", *rows, class_="sw-facts"))


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, unit_s in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= unit_s:
            return f"{count(int(seconds // unit_s), unit)} ago"
    return "just now"
