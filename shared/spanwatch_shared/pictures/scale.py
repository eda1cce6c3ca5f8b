"""A photo's scale: millimetres of surface for each pixel, with where that came from and how sure it is."""

from math import hypot
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spanwatch_shared.pictures.metadata import Metadata

HAIRLINE_MM = 0.3
MmPerPx = Annotated[float, Meta(gt=0, le=1e6)]
Source = Literal["operator", "laser", "distance", "view", "orthomosaic"]
SOURCES: dict[str, str] = {
    "operator": "given by the operator",
    "laser": "from the lens and its laser distance",
    "distance": "from the lens and the operator's distance",
    "view": "from its view's calibration",
    "orthomosaic": "from the orthomosaic's pixel size",
}

# Shares of the scale, each of which holds the truth nine times in ten.
_TILT = 0.06  # a surface up to 20° from square-on
_LENS = 0.04  # the focal length is a whole number, and changes with focus
_PACED = 0.10  # a distance that a person gives for several photos
_RULER = 0.02
_LASER_M = 0.2


class Scale(Struct, frozen=True):
    mm_per_px: MmPerPx
    source: Source
    error: Annotated[float, Meta(ge=0, le=10)]
    """Half the 90% interval, as a share of the scale."""


def measured(mm_per_px: float, source: Literal["operator", "view"] = "operator") -> Scale:
    return Scale(mm_per_px, source, round(hypot(_RULER, _TILT), 3))


def at_distance(focal_px: float | None, distance_m: float | None, laser: bool = False) -> Scale | None:
    if not focal_px or not distance_m or not 1e-4 < (mm_per_px := 1000 * distance_m / focal_px) <= 1e6:
        return None
    error = hypot(_TILT, _LENS, _LASER_M / distance_m if laser else _PACED)
    return Scale(float(f"{mm_per_px:.4g}"), "laser" if laser else "distance", round(error, 3))


def scale_of(metadata: Metadata, mm_per_px: float | None, distance_m: float | None) -> Scale | None:
    """Choose a scale: a given one, else by the photo's pixel size or laser reading, else by the flight's distance."""
    if mm_per_px:
        return measured(mm_per_px)
    if metadata.pixel_mm:
        return Scale(metadata.pixel_mm, "orthomosaic", _RULER)
    return at_distance(metadata.focal_px, metadata.distance_m, laser=True) or at_distance(metadata.focal_px, distance_m)


def too_coarse(mm_per_px: float | None) -> str | None:
    """Say so if a scale is too coarse for a hairline. The narrowest crack found with any surety is a pixel wide."""
    if mm_per_px is None or mm_per_px <= HAIRLINE_MM:
        return None
    narrowest = f"{mm_per_px:.2f}" if mm_per_px < 10 else f"{mm_per_px:.0f}"
    return f"too coarse for a {HAIRLINE_MM} mm crack: the narrowest that it could show is {narrowest} mm"
