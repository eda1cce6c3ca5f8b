"""Secrets that cannot be had again: device files, sign-in links and API tokens."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import streamlit as st

Secret = TypeVar("Secret")


class OneTime(Generic[Secret]):
    """Secrets that stay with the browser's tab until they are dismissed.

    A second click starts a second run of the page, which ends the first wherever it next touches Streamlit. So the
    secret is stored with no such call, and the lock lets the second run wait for it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[Hashable, Secret] = {}

    @classmethod
    def named(cls, name: str) -> "OneTime[Secret]":
        """Give this tab's holder of that name."""
        holder: OneTime[Secret] = st.session_state.setdefault(f"one-time-{name}", cls())
        return holder

    def make(self, request: Hashable, action: Callable[[], Secret]) -> None:
        """Run the action, unless the secret of the same request is still held."""
        with self._lock:
            if request not in self._held:
                self._held[request] = action()

    def held(self, still_works: Callable[[Secret], bool]) -> dict[Hashable, Secret]:
        """Give the secrets by their requests, and forget those that no longer work."""
        with self._lock:
            self._held = {request: secret for request, secret in self._held.items() if still_works(secret)}
            return dict(self._held)

    def dismiss(self, request: Hashable) -> None:
        """Forget a secret."""
        with self._lock:
            self._held.pop(request, None)
