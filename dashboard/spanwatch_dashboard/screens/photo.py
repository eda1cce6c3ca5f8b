"""One photo, on which a missed crack can be marked; or all those of an inspection."""

import streamlit as st

from spanwatch_cloud.actions import corrections, tiles
from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.queries.bridges import bridge_by_id
from spanwatch_cloud.queries.inspections import shortcoming
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import evidence_of, photo_path
from spanwatch_cloud.store.tables import FindingRow, FrameRow
from spanwatch_dashboard.parts import html, inputs, scripts
from spanwatch_dashboard.parts.context import PageContext, tell, telling
from spanwatch_dashboard.parts.findings import finding_link, state_badges
from spanwatch_shared.console import count

_LISTED = 24


def draw(context: PageContext) -> None:
    typed = context.query.get("id", "")
    with context.reading() as session:
        if typed.isdecimal() and len(typed) < 18 and (frame := session.get(FrameRow, int(typed))):
            _draw_photo(context, session, frame)
        elif (bridge := bridge_by_id(session, context.query.get("bridge", ""))) and (
            name := context.query.get("inspection", "")
        ).isprintable():
            html.title(f"Photos of {wording.inspection(name)}", html.link(bridge.name, "bridge", id=bridge.id))
            _draw_list(session, corrections.Choice(bridge.id, name))
        else:
            html.notice(html.join(["There is no such photo.", html.link("Go to Today", "")]))


def _draw_list(session: Session, choice: corrections.Choice) -> None:
    key = f"photos-{hash(choice)}"
    frames = corrections.chosen_photos(session, choice, _LISTED + 1, _LISTED * inputs.page_of(key))
    with st.container(horizontal=True):
        for frame in frames[:_LISTED]:
            with st.container(width=232, gap=None):
                st.image(
                    pictures.place_in_frame(
                        frame, [each.tiles for each in sightings_in(session, frame.id)], most_px=232
                    )
                )
                html.show(
                    html.lines(
                        html.link(photo_path(session, frame), "photo", id=frame.id), html.faint(shortcoming(frame))
                    )
                )
    inputs.pager(key, len(frames), _LISTED)


def _draw_photo(context: PageContext, session: Session, frame: FrameRow) -> None:
    bridge, sightings = bridge_by_id(session, frame.bridge or ""), sightings_in(session, frame.id)
    belongs = html.link(bridge.name, "bridge", id=bridge.id) if bridge else "waiting for a bridge"
    html.title(photo_path(session, frame), belongs, wording.place_of(frame), "withdrawn" * frame.withdrawn)
    if why := shortcoming(frame):
        html.notice(f"{why[0].upper()}{why[1:]}.{' Blue parts were not inspected.' * bool(frame.skipped)}", "warn")
    left, right = st.columns([3, 2], gap="large")
    with left:
        overview = pictures.place_in_frame(frame, [each.tiles for each in sightings])
        points = scripts.pointer(overview, 1, f"photo-{frame.id}", "The photo, with its findings outlined")
        html.note("Click a place to see it closer, or to mark a crack that was missed there.")
    with right:
        if points:
            _draw_tile(
                context, session, frame, frame.grid.tile_at(points[0][0] * frame.width, points[0][1] * frame.height)
            )
        findings = [
            session.get_one(FindingRow, each) for each in dict.fromkeys(s.finding_id for s in sightings) if each
        ]
        html.table((), ((finding_link(each), state_badges(each)) for each in findings))
        scale = frame.mm_per_px and f"{wording.in_units(frame.mm_per_px, context.chosen):.3g} {context.chosen.units}/px"
        html.facts(
            [
                ("Taken", wording.time_of(frame, context.chosen)),
                ("Position", frame.position and "{:.5f}, {:.5f}".format(*frame.position)),
                *(("Camera", frame.camera), ("Device", frame.device), ("Folder", frame.folder), ("View", frame.view)),
                ("Size", f"{frame.width:,} × {frame.height:,} px"),
                ("Scale", scale or "none"),
            ]
        )
        if bridge and context.person.may("reviewer"):
            html.show(html.link("Correct this photo", "corrections", bridge=bridge.id, photo=frame.id))


def _draw_tile(context: PageContext, session: Session, frame: FrameRow, tile: int) -> None:
    if held := evidence_of(session, frame, [tile]):
        st.image(held[0].jpeg, width=320)
    else:
        waiting = tile in frame.wanted and tile not in frame.gone and not frame.complete
        html.notice("Its pixels have been asked for." if waiting else "This place was not kept at full resolution.")
    if not context.person.may("reviewer"):
        return
    with st.container(horizontal=True):
        marking = st.button("Mark a missed crack here")
        asking = frame.device and st.button("Ask the device for more pixels")
    if marking:
        with telling():
            finding = context.attempt(tiles.mark_crack, frame.id, tile)
            if finding.standing == "confirmed":
                tell(f"It is now in finding {finding.number}, which is confirmed.")
            else:
                said = f"which had another verdict. That now stands as “{wording.STANDINGS[finding.standing]}”."
                tell(html.join(["It is part of", finding_link(finding), said]), "warn")
    if asking:
        with telling():
            tell(
                f"Asked for {count(context.attempt(tiles.ask_for_tiles, frame.id, [tile]), 'more tile')}. "
                "They come when the device next calls."
            )
