"""One person's run of a page."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

import streamlit as st

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.signing_in import signed_in
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.site import Site
from spanwatch_shared.errors import SpanwatchError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
SIGNED_OUT = "You are signed out, or your role has changed."


@dataclass(frozen=True)
class PageContext:
    """The pages' only way to the store. The gate saw the socket open, but the sign-in may have ended since."""

    site: Site
    secret: str
    person: Person
    chosen: Preferences
    query: Mapping[str, str]
    unreadable: list[str] = field(default_factory=list)
    """The labels of the number fields drawn so far whose text cannot be read."""

    def apart(self) -> "PageContext":
        """Make a copy for one form, so that a number which cannot be read holds up only that."""
        return replace(self, unreadable=[])

    def require_readable(self) -> None:
        """Raise if a number on the page cannot be read."""
        if self.unreadable:
            raise SpanwatchError(f"nothing was saved: correct the field “{self.unreadable[0]}” first")

    def reading(self) -> AbstractContextManager[Session]:
        return self._checked(self.site.store.reading())

    def attempt(
        self,
        action: Callable[Concatenate[Session, Person, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run an action in a transaction of its own. Actions check the role."""
        self.require_readable()
        with self._checked(self.site.store.writing()) as session:
            return action(session, self.person, *args, **kwargs)

    def bound(self, action: Callable[..., Result], *first: object) -> Callable[..., Result]:
        """An action that waits for its last arguments."""
        return lambda *rest: self.attempt(action, *first, *rest)

    @contextmanager
    def _checked(self, transaction: AbstractContextManager[Session]) -> Iterator[Session]:
        with transaction as session:
            if signed_in(session, self.secret) != self.person:
                raise SpanwatchError(SIGNED_OUT)
            yield session


@contextmanager
def telling(done: str | None = None, rerun: bool = True) -> Iterator[None]:
    """Around actions. What went wrong is shown in place; otherwise the page is drawn anew, with `done` on top."""
    try:
        yield
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
    else:
        if done:
            tell(done)
        if rerun:
            st.rerun()


def on_click(action: Callable[..., object], *arguments: Any) -> Callable[[], None]:
    """The same for a widget's callback, which runs before the page is drawn."""

    def run() -> None:
        try:
            action(*arguments)
        except SpanwatchError as error:
            tell(sentence(error), "bad")

    return run


def tell(text: str, tone: str = "good") -> None:
    st.session_state.setdefault("told", []).append((text, tone))


def sentence(error: Exception | str) -> str:
    return f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
