"""Quantities to repair, and their cost at an owner's own rates."""

from typing import Annotated

from msgspec import Meta, Struct

from spanwatch_cloud.assessment.condition import WIDTH_BANDS_MM

BANDS = len(WIDTH_BANDS_MM) + 1
Rate = Annotated[float, Meta(ge=0, le=1e9)] | None


class Rates(Struct, frozen=True):
    """None where the owner has given none. A rate of 0 says that nothing is done."""

    currency: Annotated[str, Meta(max_length=8)] = ""
    crack_per_m: Annotated[tuple[Rate, ...], Meta(min_length=BANDS, max_length=BANDS)] = (None,) * BANDS
    """For each class of width."""
    spall_per_m2: Rate = None

    def __str__(self) -> str:
        *cracks, spall = ("none" if each is None else f"{each:g}" for each in (*self.crack_per_m, self.spall_per_m2))
        return f"{', '.join(cracks)} a metre of crack, and {spall} a m² of spall {self.currency}".strip()
