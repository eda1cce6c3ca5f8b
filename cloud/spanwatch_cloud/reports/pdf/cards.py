"""Each finding that the inspection showed, with its pictures, figures and verdicts."""

from collections.abc import Iterator, Sequence

import numpy as np
from reportlab.platypus import Flowable, HRFlowable, KeepTogether
from sqlalchemy.orm import Session

from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.history import SCALE_SOURCES
from spanwatch_cloud.findings.standing import in_force
from spanwatch_cloud.queries.series import sizes_over_time
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.reports.pdf import layout, phrases
from spanwatch_cloud.reports.pdf.entries import ReportedFinding
from spanwatch_cloud.reports.pdf.layout import CELL, NOTE, SMALL, STRONG, WIDTH_PT, Cell, grid, picture, text
from spanwatch_cloud.store.findings import photo_path
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.surfaces import SourcedScale
from spanwatch_cloud.vision.registration import transform_points
from spanwatch_shared.console import listed

IN_FULL = 30
"""The rest have one picture each, so that a flight with hundreds can still be sent by mail."""
_CLOSE_PX, _SMALL_PX, _WHOLE_PX, _PLACE_PX = (512, 384), (288, 216), 560, 400
_THIRD_PT, _SMALL_PT = WIDTH_PT / 3, 132
_INSPECTIONS, _FILES = 5, 3


def findings(session: Session, seen: Sequence[ReportedFinding], chosen: Preferences) -> Iterator[Flowable]:
    if not seen:
        return
    yield from layout.heading("Findings", room_pt=420)
    rest = f" After the first {IN_FULL}, each has only its close-up." if len(seen) > IN_FULL else ""
    yield text(
        "The worst come first, then those that changed. Numbers stay in every report. A crack is outlined in "
        "orange, with its width along it in yellow and a ring where the rated width was read. Blurred parts are where "
        "only an overview is held. In a whole photo, what was not inspected "
        f"is tinted blue.{rest}"
    )
    for index, entry in enumerate(seen):
        facts = list(_facts(entry, chosen))
        if index < IN_FULL:
            strip = grid([list(_pictures(session, entry))], [_THIRD_PT] * 3, pad_pt=3)
            body = [strip, grid(facts, (layout.LABEL_PT, WIDTH_PT - layout.LABEL_PT))]
        else:
            small = picture(
                pictures.close_up(session, entry.shown, _SMALL_PX, original=False), _SMALL_PT - 8, _SMALL_PT * 0.7
            )
            beside = WIDTH_PT - _SMALL_PT
            body = [grid([[small, grid(facts, (layout.LABEL_PT, beside - layout.LABEL_PT - 4))]], (_SMALL_PT, beside))]
        rule = HRFlowable("100%", 0.8, color=layout.BLACK, spaceBefore=9, spaceAfter=2)
        yield KeepTogether([rule, _top(entry), *body])
        yield from _record(entry, chosen)


def _top(entry: ReportedFinding) -> Flowable:
    finding = entry.finding
    name = layout.anchor(finding.number, f"Finding {finding.number}: {phrases.place(finding)}", layout.LEAD)
    mark = text("CONFIRMED" if entry.confirmed else "NOT CONFIRMED", STRONG.clone("mark", alignment=2))
    return grid([[name, mark]], (WIDTH_PT - 100, 100), ("VALIGN", (0, 0), (-1, -1), "MIDDLE"))


def _pictures(session: Session, entry: ReportedFinding) -> Iterator[Cell]:
    """A crack that changed is shown beside how the same spot looked at first."""

    def captioned(jpeg: bytes, caption: str) -> list[Flowable]:
        return [picture(jpeg, _THIRD_PT - 4, (_THIRD_PT - 4) * 0.75), text(caption, NOTE)]

    shown, history = entry.shown, entry.history
    yield captioned(pictures.close_up(session, shown, size=_CLOSE_PX), "Close-up")
    plane, to_plane = history.planes[shown.id]
    before = [
        each
        for each in (history.sightings if entry.change else ())
        if each.frame.inspection < shown.frame.inspection and history.planes[each.id][0] == plane
    ]
    for then in before:
        (at,) = transform_points(pictures.focus_of(shown)[None], np.linalg.inv(history.planes[then.id][1]) @ to_plane)
        if 0 <= at[0] - then.x < then.width and 0 <= at[1] - then.y < then.height:
            caption = f"The same spot on {wording.inspection(then.frame.inspection)}"
            yield captioned(pictures.close_up(session, then, size=_CLOSE_PX, at=at), caption)
            break
    else:
        yield captioned(pictures.whole(session, shown, most_px=_WHOLE_PX), "All of it in this photo")
    yield captioned(pictures.place_in_frame(session, shown.frame, [shown], most_px=_PLACE_PX), "The whole photo")


def _facts(entry: ReportedFinding, chosen: Preferences) -> Iterator[Sequence[Cell]]:
    finding = entry.finding
    rows: dict[str, Cell] = {
        "Size": _size(entry, chosen),
        "State": phrases.state(entry),
        "Change": phrases.change(entry),
        "History": _history(entry, chosen),
        "Verdict": text(phrases.verdict(entry, chosen), CELL),
        "Source": _source(entry, chosen),
        "Scale": _scale(entry.history.scale_of(entry.shown)),
        "Record": "; ".join([finding.id, f"{finding.material} concrete" if finding.material else "material not known"]),
    }
    return ((text(label, SMALL), said) for label, said in rows.items() if said)


def _size(entry: ReportedFinding, chosen: Preferences) -> str:
    finding = entry.finding
    width = wording.photo_width(finding)
    if not width and not finding.gauge_mm:  # an area, too
        return wording.size_of(finding, chosen)
    said = f"rated width {wording.size_of(finding, chosen)}"
    if width and wording.counted_gauge_mm(finding):
        said += f", and {wording.interval(width, chosen)} in the photo"
    if finding.length_mm:
        said += f"; length {wording.length(finding.length_mm, chosen)}"
    if entry.measured and (frame := entry.measured.frame) is not entry.shown.frame:
        said += f"; measured in {photo_path(entry.history.session, frame)} of {wording.inspection(frame.inspection)}"
    return said


def _history(entry: ReportedFinding, chosen: Preferences) -> str:
    """Its first width and its latest ones."""
    if len(visits := list(entry.history.visits.items())) < 2:
        return ""
    if entry.shown.area:
        sizes = sizes_over_time(entry.history, chosen)
        return "; ".join(f"{day}: {size}" for day, size in [sizes[0], *sizes[1:][1 - _INSPECTIONS :]])
    said = []
    for name, sightings in [visits[0], *visits[1:][1 - _INSPECTIONS :]]:
        width = entry.history.width_mm(best := entry.history.best(sightings))
        unmeasured = "not measured" if entry.history.scale_of(best) else "no scale"
        said.append(f"{wording.inspection(name)}: {wording.interval(width, chosen) if width else unmeasured}")
    return "; ".join(said) + (f" ({_INSPECTIONS} of {len(visits):,} inspections)" if len(visits) > len(said) else "")


def _source(entry: ReportedFinding, chosen: Preferences) -> str:
    frame = entry.shown.frame
    when = wording.local(frame.taken_at, chosen)
    taken = f"taken in {when}, with no time of its own" if frame.taken_at == frame.read_at else f"taken {when}"
    session, frames = entry.history.session, {each.frame for each in entry.history.visits[frame.inspection]}
    others = sorted(photo_path(session, each) for each in frames - {frame})
    parts = (
        f"{photo_path(session, frame)}, {taken}{' (its clock is in doubt)' if frame.time_doubtful else ''}",
        f"unchanged on {frame.unchanged_on}" if frame.unchanged_on else None,
        None if entry.shown.verified else "its pixels did not arrive, so it was not verified",
        f"also in {listed(others, _FILES)}" if others else None,
    )
    return "; ".join(filter(None, parts))


def _scale(scale: SourcedScale | None) -> str:
    return f"{scale.mm_per_px:.3g} mm/px ± {scale.error:.0%}, {SCALE_SOURCES.get(scale.source, '')}" if scale else ""


def _record(entry: ReportedFinding, chosen: Preferences) -> Iterator[Flowable]:
    """What people said beyond the verdict itself. It is outside the card's table, since a note may be long."""
    said = in_force(entry.history.record.entries, "crack", "not-crack", "unsure", "repaired", "rating", "gauge", "note")
    for verdict in said:
        if verdict.text or verdict.value or entry.finding.standing in ("reopened", "disputed"):
            who = f"{verdict.by}, {wording.local(verdict.at, chosen)}:"
            yield text(f"{who} {wording.verdict_of(verdict, chosen)}", layout.REMARK)
