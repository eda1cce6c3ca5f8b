"""What one person has done on the Review page, in one tab."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import streamlit as st

from spanwatch_cloud.actions import entries
from spanwatch_dashboard.parts.context import PageContext, on_click, tell
from spanwatch_shared.console import count

Item = str | int
"""A finding's id, or the frame of a random check."""


class Step(NamedTuple):
    item: Item | None
    verdicts: list[int]
    """None were given if it was skipped."""


@dataclass
class Sitting:
    steps: list[Step] = field(default_factory=list)
    current: Item | None = None
    """It stays on the page until it is judged or skipped, however an edit changes its place in the order."""
    turn: int = 0

    @property
    def judged(self) -> int:
        return sum(bool(step.verdicts) for step in self.steps)

    @property
    def skipped(self) -> set[Item | None]:
        return {step.item for step in self.steps if not step.verdicts}

    def in_turn(self, act: Callable[[], None]) -> Callable[[], None]:
        """Make a callback. A key still works while the next item is being drawn, and must not act a second time."""
        turn = self.turn

        def once() -> None:
            if self.turn == turn:
                self.turn, self.current = turn + 1, None
                act()

        return on_click(once)

    def unskip(self) -> None:
        self.steps = [step for step in self.steps if step.verdicts]

    def draw_undo(self, context: PageContext) -> None:
        """Draw the button that takes back the last step, be it a verdict or a skip."""

        def undo() -> None:
            self.current, verdicts = self.steps.pop()
            for verdict_id in verdicts:
                context.run(entries.undo, verdict_id)
            tell(f"Undid {count(len(verdicts), 'verdict')}." if verdicts else "Back to the one that you skipped.")

        st.button("Undo", f"undo-{self.turn}", on_click=self.in_turn(undo), shortcut="Z", disabled=not self.steps)
