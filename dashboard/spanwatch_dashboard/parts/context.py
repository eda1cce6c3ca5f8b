"""One person's run of a page."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

import streamlit as st

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.signing_in import signed_in
from spanwatch_cloud.queries.values import Preferences
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.site import Site
from spanwatch_shared.errors import SpanwatchError

P = ParamSpec("P")
Result = TypeVar("Result")
Opaque = Any
"""A session or the store, which a page only hands on."""
SIGNED_OUT = "You are signed out, or your role has changed."


@dataclass(frozen=True)
class PageContext:
    """The pages' only way to the store. The gate saw the socket open, but the sign-in may have ended since."""

    site: Site
    secret: str
    person: Person
    chosen: Preferences
    query: Mapping[str, str]
    waits: list[float]
    unreadable: list[str] = field(default_factory=list)
    """The labels of the number fields drawn so far whose text cannot be read."""
    snapshots: list[Opaque] = field(default_factory=list)

    def refresh_every(self, seconds: float) -> None:
        """Have the page drawn again, while it waits for something."""
        self.waits.append(seconds)

    def apart(self) -> "PageContext":
        """Make a copy for one form, so that a number which cannot be read holds up only that."""
        return replace(self, unreadable=[])

    def require_readable(self) -> None:
        """Raise if a number on the page cannot be read."""
        if self.unreadable:
            raise SpanwatchError(f"nothing was saved: correct the field “{self.unreadable[0]}” first")

    @contextmanager
    def reading(self) -> Iterator[Opaque]:
        """Open one snapshot of the database, which each `read` inside it shares."""
        with self._checked(self.site.store.browsing()) as session:
            self.snapshots.append(session)
            try:
                yield session
            finally:
                self.snapshots.pop()

    def read(self, query: Callable[Concatenate[Opaque, P], Result], *args: P.args, **kwargs: P.kwargs) -> Result:
        """Run a query."""
        with nullcontext(self.snapshots[-1]) if self.snapshots else self.reading() as session:
            return query(session, *args, **kwargs)

    def attempt(
        self, action: Callable[Concatenate[Opaque, Person, P], Result], *args: P.args, **kwargs: P.kwargs
    ) -> Result:
        """Run an action in a transaction of its own. Actions check the role."""
        self.require_readable()
        with self._checked(self.site.store.writing()) as session:
            return action(session, self.person, *args, **kwargs)

    def run(
        self, action: Callable[Concatenate[Opaque, Person, P], Result], *args: P.args, **kwargs: P.kwargs
    ) -> Result:
        """Run an action that takes the store, and opens its own transactions."""
        self.require_readable()
        if self.site.person(self.secret) != self.person:
            raise SpanwatchError(SIGNED_OUT)
        return action(self.site.store, self.person, *args, **kwargs)

    def bound(self, action: Callable[..., Result], *first: object) -> Callable[..., Result]:
        """Give an action its first arguments, to be attempted with the rest."""
        return lambda *rest: self.attempt(action, *first, *rest)

    @contextmanager
    def _checked(self, transaction: AbstractContextManager[Opaque]) -> Iterator[Opaque]:
        with transaction as session:
            if signed_in(session, self.secret) != self.person:
                raise SpanwatchError(SIGNED_OUT)
            yield session


@contextmanager
def telling(done: str | None = None, rerun: bool = True) -> Iterator[None]:
    """Show in place what went wrong inside it; otherwise draw the page anew, with `done` on top."""
    try:
        yield
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
        st.session_state.setdefault("told-last", []).append(_message(sentence(error), "bad"))
    else:
        if done:
            tell(done)
        if rerun:
            st.rerun()


def on_click(action: Callable[..., object], *arguments: Any, done: str | None = None) -> Callable[[], None]:
    """Make a widget's callback, which runs before the page is drawn and tells there how it went."""

    def run() -> None:
        try:
            action(*arguments)
        except SpanwatchError as error:
            tell(sentence(error), "bad")
        else:
            if done:
                tell(done)

    return run


def tell(text: str, tone: str = "good") -> None:
    st.session_state.setdefault("told", []).append(_message(text, tone))


def draw_told() -> None:
    """Draw the messages over the page, where they move nothing. A click closes one."""
    st.session_state["told-last"] = told = st.session_state.pop("told", [])
    html.show(html.tag("div", *told, class_="sw-told"))


def _message(text: str, tone: str) -> html.Html:
    """With an id, so that the same words are shown afresh."""
    return html.message(text, tone, id=f"told-{secrets.token_hex(4)}")


def sentence(error: Exception | str) -> str:
    return f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
