"""Compare what a person typed about a photo with what is stored of it."""

from collections.abc import Mapping

from spanwatch_cloud.ingest import placing
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_cloud.store.views import key_of
from spanwatch_shared.pictures.scale import Scale, at_distance, measured
from spanwatch_shared.protocol.frames import Caption


def moved_note(row: FrameRow) -> str:
    return f"it was moved to bridge {row.bridge}, where nothing was changed; move it back under Corrections"


def adds_to(row: FrameRow, caption: Caption, place: Mapping[str, str | None]) -> bool:
    """Tell whether importing the photo again might fill in something that it lacks."""
    if any(value and not getattr(row, field) for field, value in {**place, "view": caption.view}.items()):
        return True
    may_take_day = not row.captured_at and not row.inspection_corrected
    return placing.is_better_scale(row, _typed_scale(row, caption)) or (may_take_day and _other_day(row, caption))


def not_applied(row: FrameRow, caption: Caption, place: Mapping[str, str | None]) -> list[str]:
    """Say which typed values the photo does not have, and how to change them.

    A repeat never overwrites: it would undo the corrections that people have made to single photos of the flight.
    """
    kept = [
        f"its {field}, {getattr(row, field)}"
        for field, typed in place.items()
        if typed not in (None, getattr(row, field))
    ]
    if (scale := _typed_scale(row, caption)) and row.mm_per_px and scale.mm_per_px != row.mm_per_px:
        kept.append(f"its scale, {row.mm_per_px:.4g} mm/px")
    if _other_day(row, caption):
        kept.append(f"its day, {row.inspection[:10]}")
    notes = [f"kept {' and '.join(kept)} (change that under Corrections)"] if kept else []
    if caption.view and row.view and key_of(caption.view) != key_of(row.view):
        notes.append(f"kept its view, {row.view} (a photo stays in its first view)")
    return notes


def _typed_scale(row: FrameRow, caption: Caption) -> Scale | None:
    if caption.mm_per_px:
        return measured(caption.mm_per_px)
    return at_distance(row.focal_px, caption.distance_m) if caption.distance_m else None


def _other_day(row: FrameRow, caption: Caption) -> bool:
    return caption.taken_at is not None and caption.taken_at.date().isoformat() != row.inspection[:10]
