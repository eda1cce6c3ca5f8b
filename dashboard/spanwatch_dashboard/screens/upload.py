"""Drop a flight on a bridge, follow it, and give waiting photos their bridge."""

from datetime import datetime, time

import streamlit as st

from spanwatch_cloud.actions import photos, uploads
from spanwatch_cloud.findings import wording
from spanwatch_cloud.ingest.placing import EARLIEST_PHOTO
from spanwatch_cloud.reports.pictures import place_in_frame
from spanwatch_cloud.store.tables import BridgeRow, FrameRow, UploadRow
from spanwatch_cloud.store.views import list_views
from spanwatch_dashboard.parts import html, inputs, scripts
from spanwatch_dashboard.parts.context import PageContext, sentence, tell, telling
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_UPLOADS, _WAITING, _NAMED, _PREVIEWS, _NOTES = 4, 2000, 1000, 5, 10


def draw(context: PageContext) -> None:
    html.title("Upload")
    if inputs.no_bridges(context):
        return
    if bridge := inputs.choose_bridge(context, "upload"):
        with st.form("flight", enter_to_submit=False, border=False):
            _draw_flight(context.apart(), bridge)
    else:
        html.note("Choose the bridge that the flight shows.")
    st.fragment(_draw_progress)(context)
    _draw_waiting(context)


def _draw_flight(context: PageContext, bridge: str) -> None:
    with context.reading() as session:
        views = [view.name for view in list_views(session, bridge)]
    place, columns = inputs.place_inputs("upload"), st.columns(4)
    with columns[0]:
        distance_m = inputs.distance_input(context, "upload-distance")
    with columns[1]:
        mm_per_px = inputs.length_input(context, "Or the scale", "upload-scale", per="/px")
    view = columns[2].selectbox("View, with its masks", views, None, placeholder="None", accept_new_options=True)
    day = columns[3].date_input("Day, if the photos have none", None, EARLIEST_PHOTO.date(), max_value="today")
    html.note("All may be left empty. Place, scale and day can be set afterwards, under Corrections.")
    taken_at = day and datetime.combine(day, time(12)).isoformat()
    caption = {"bridge": bridge, "view": view, "mm_per_px": mm_per_px, "distance_m": distance_m, "taken_at": taken_at}
    scripts.drop_zone({"caption": caption, "place": place}, context.unreadable[0] if context.unreadable else None)


def _draw_progress(context: PageContext) -> None:
    scripts.keep_refreshing()
    try:
        with context.reading() as session:
            latest = [
                (
                    each,
                    session.get_one(BridgeRow, each.upload.bridge),
                    uploads.to_fly_again(session, each.upload),
                    uploads.not_applied(session, each.upload),
                )
                for each in uploads.latest_uploads(session, _UPLOADS)
            ]
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
        return
    for progress, bridge, faults, notes in latest:
        states, upload = progress.states, progress.upload
        done = states.total() - states["expected"] - states["queued"]
        with st.container(border=True):
            html.heading(
                html.link(bridge.name, "bridge", id=bridge.id),
                f"{wording.local(upload.began_at, context.chosen)}, by {upload.by}",
            )
            if states["queued"]:
                st.progress(
                    done / states.total(),
                    f"Inspected {done:,} of {states.total():,}. This goes on if you close the tab.",
                )
            parts = {
                "stored": "stored",
                "known": "stored already",
                "moved": "on another bridge",
                "held": "inspected, and waiting for room to keep the original",
                "failed": "not readable",
                "expected": "not sent yet",
            }
            counts = ", ".join(f"{states[state]:,} {said}" for state, said in parts.items() if states[state])
            html.show("Done:" if done == states.total() else None, counts)
            html.note(_typed(context, upload))
            if notes:
                _draw_notes(bridge, notes)
            if states["expected"] and not states["queued"]:
                html.note("If the sending was cut off, drop the same folder again. What is stored is skipped.")
            if faults:
                with st.expander(f"Fly again: {count(len(faults), 'file')}", expanded=progress is latest[0][0]):
                    html.table((), ((each.path, each.fault) for each in faults[:_NAMED]))
            elif done == states.total():
                html.note("Nothing needs to be flown again.")


def _typed(context: PageContext, upload: UploadRow) -> str:
    caption, chosen = uploads.caption_of(upload), context.chosen
    said = [f"{field} {value}" for field, value in {**upload.place, "view": caption.view}.items() if value]
    if caption.mm_per_px:
        said.append(f"scale {wording.in_units(caption.mm_per_px, chosen):.4g} {chosen.units}/px")
    if distance_m := caption.distance_m:
        said.append(
            f"distance {distance_m / 0.3048:.4g} ft" if chosen.units == "in" else f"distance {distance_m:.4g} m"
        )
    if caption.taken_at:
        said.append(f"day {caption.taken_at.date()}")
    return f"Sent with {', '.join(said) or 'no place, scale or day'}."


def _draw_notes(bridge: BridgeRow, notes: list[tuple[str, int, str]]) -> None:
    lines = [
        f"{first}{f' and {files - 1:,} more' if files > 1 else ''}: {note}." for note, files, first in notes[:_NOTES]
    ]
    if rest := sum(files for _, files, _ in notes[_NOTES:]):
        lines.append(f"And {count(rest, 'file')} more.")
    link = html.link("Open Corrections", "corrections", bridge=bridge.id)
    html.notice(html.lines("Not all was applied.", *lines, link), "warn")


def _draw_waiting(context: PageContext) -> None:
    with context.reading() as session:
        waiting = photos.waiting_photos(session, _WAITING)
    if not waiting:
        return
    html.heading(
        f"{count(len(waiting), 'photo')} waiting for a bridge",
        "Their position does not say which. Tick some to see them.",
    )
    ticked = inputs.tick_photos(context, waiting, "waiting", {"Why": lambda frame: frame.unassigned})
    if ticked:
        with context.reading() as session, st.container(horizontal=True):
            for frame in ticked[:_PREVIEWS]:
                st.image(place_in_frame(session.get_one(FrameRow, frame.id), [], most_px=220))
    bridge = inputs.choose_bridge(context, "assign", "Give the ticked ones to", linked=False)
    with st.container(horizontal=True):
        by_hand = st.button("Assign", disabled=not (ticked and bridge))
        by_position = st.button("Try their positions again")
    if by_hand or by_position:
        with telling(), st.spinner("Assigning…"):
            frames = ticked if by_hand else waiting
            assigned = sum(
                context.attempt(photos.assign_photos, [frame.id], bridge if by_hand else None) for frame in frames
            )
            tell(f"Assigned {count(assigned, 'photo')}.")
