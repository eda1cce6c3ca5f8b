"""How a candidate did against the active model, and whether that is enough."""

from typing import NamedTuple

import msgspec

from spanwatch_cloud.vision.defects import CRACK, several
from spanwatch_shared.console import count

BASE_MARGIN = 0.01
_UPSIDE_DOWN = 0.35
RECALL_MARGIN = 0.02
OBJECTIONS = {
    "swapped": "the verdicts reject the plainest defects and confirm the faintest; check that they are not swapped",
    "other concrete": "it has become worse on other concrete",
    "no better": "it is no better on the verdicts that were held out",
    "recall": "it would miss defects that were confirmed; check that the verdicts agree with one another",
    "false alarms": "it raises no fewer false alarms on the verdicts that were held out",
}


class Pair(NamedTuple):
    active: float
    candidate: float

    def __str__(self) -> str:
        return f"{self.active:.3f} → {self.candidate:.3f}"


class ModelComparison(msgspec.Struct, frozen=True, kw_only=True):
    against: str
    seed: int
    verdicts_fitted: int
    verdicts_held_out: int
    error: Pair
    """On the held-out verdicts: the mean squared gap between a verdict and its tiles' highest score."""
    auc: Pair
    recall: Pair
    """The share of those that say "crack" whose place it flags, each counted by its tiles."""
    false_alarms: Pair | None = None
    """The share of the others that it flags."""
    base_auc: Pair
    first_base_auc: float
    """That of the model which was never retrained, so that small losses cannot add up."""
    agreement: float
    """That model's AUC on all the verdicts."""
    defect: str = CRACK
    """For a kind of area, a verdict is an outlined photo, recall counts outlines, and the rest is of patches."""
    iou: Pair | None = None

    @property
    def failed_check(self) -> str | None:
        """A key of `OBJECTIONS`, or None if the candidate wins."""
        if self.agreement < _UPSIDE_DOWN:
            return "swapped"
        if self.base_auc.candidate < max(self.base_auc.active, self.first_base_auc) - BASE_MARGIN:
            return "other concrete"
        if self.error.candidate >= self.error.active or self.auc.candidate < self.auc.active:
            return "no better"
        if self.iou and self.iou.candidate <= self.iou.active:
            return "no better"
        if self.recall.candidate < self.recall.active - RECALL_MARGIN:
            return "recall"
        if false := self.false_alarms:
            finds_more = self.recall.candidate > self.recall.active and false.candidate == false.active
            if false.candidate >= false.active and not finds_more:
                return "false alarms"
        return None

    @property
    def objection(self) -> str | None:
        return OBJECTIONS[check] if (check := self.failed_check) else None

    @property
    def unit(self) -> str:
        return "verdict" if self.defect == CRACK else "reviewed photo"

    @property
    def data(self) -> str:
        taught = f" with {several(self.defect)}" * (self.defect != CRACK)
        return f"{count(self.verdicts_fitted, self.unit)}{taught}, and {self.verdicts_held_out:,} held out"

    @property
    def figures(self) -> str:
        false = f", false alarms {self.false_alarms}" if self.false_alarms else ""
        false += f", IoU {self.iou}" if self.iou else ""
        return (
            f"held out: error {self.error}, AUC {self.auc}, recall {self.recall}{false}; base set: AUC {self.base_auc}"
        )
