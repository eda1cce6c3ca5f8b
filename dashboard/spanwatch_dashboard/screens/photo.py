"""One photo, on which a missed crack can be marked; or all those of an inspection."""

import streamlit as st

from spanwatch_cloud.actions import entries, tiles
from spanwatch_cloud.queries import photos, wording
from spanwatch_cloud.queries.bridges import bridge_by_id
from spanwatch_cloud.queries.findings import findings_in
from spanwatch_cloud.queries.photos import Photo
from spanwatch_cloud.reports import pictures
from spanwatch_dashboard.parts import html, inputs, scripts
from spanwatch_dashboard.parts.context import PageContext, tell, telling
from spanwatch_dashboard.parts.findings import finding_link, state_badges
from spanwatch_shared.console import count

_LISTED = 24


def draw(context: PageContext) -> None:
    typed, name = context.query.get("id", ""), context.query.get("inspection", "")
    number = int(typed) if typed.isdecimal() and len(typed) < 18 else None
    with context.reading():
        if number and (frame := context.read(photos.photo_by_id, context.chosen, number)):
            _draw_photo(context, frame)
        elif (bridge := context.read(bridge_by_id, context.query.get("bridge", ""))) and name.isprintable():
            html.title(f"Photos of {wording.inspection(name)}", html.link(bridge.name, "bridge", id=bridge.id))
            _draw_list(context, photos.Choice(bridge.id, name))
        else:
            html.notice(html.join(["There is no such photo.", html.link("Go to Today", "")]))


def _draw_list(context: PageContext, choice: photos.Choice) -> None:
    key = f"photos-{hash(choice)}"
    frames = context.read(photos.chosen_photos, context.chosen, choice, _LISTED + 1, _LISTED * inputs.page_of(key))
    with st.container(horizontal=True):
        for frame in frames[:_LISTED]:
            with st.container(width=232, gap=None):
                path, outlines = context.read(photos.path_and_outlines, frame.id)
                st.image(context.read(pictures.overview, frame.id, *outlines, most_px=232))
                html.show(html.lines(html.link(path, "photo", id=frame.id), html.faint(frame.shortcoming)))
    inputs.pager(key, len(frames), _LISTED)


def _draw_photo(context: PageContext, frame: Photo) -> None:
    bridge = context.read(bridge_by_id, frame.bridge or "")
    path, outlines = context.read(photos.path_and_outlines, frame.id)
    belongs = html.link(bridge.name, "bridge", id=bridge.id) if bridge else "waiting for a bridge"
    html.title(path, belongs, frame.place, "withdrawn" if frame.withdrawn else None)
    if why := frame.shortcoming:
        html.notice(f"{why[0].upper()}{why[1:]}.{' Blue parts were not inspected.' if frame.skipped else ''}", "warn")
    left, right = st.columns([3, 2], gap="large")
    with left:
        overview = context.read(pictures.overview, frame.id, *outlines)
        points = scripts.pointer(overview, 1, f"photo-{frame.id}", "The photo, with its findings outlined")
        html.note("Click a place to see it closer, or to mark a crack that was missed there.")
    with right:
        if points:
            _draw_tile(context, frame, *points[0])
        findings = context.read(findings_in, context.chosen, frame.id) if outlines else []
        html.table((), ((finding_link(each), state_badges(each)) for each in findings))
        html.facts(
            [
                ("Taken", frame.taken),
                ("Position", frame.position and "{:.5f}, {:.5f}".format(*frame.position)),
                *(("Camera", frame.camera), ("Device", frame.device), ("Folder", frame.folder), ("View", frame.view)),
                ("Size", f"{frame.width:,} × {frame.height:,} px"),
                ("Scale", wording.scale(frame.mm_per_px, context.chosen)),
            ]
        )
        if bridge and context.person.may("reviewer"):
            html.show(html.link("Correct this photo", "corrections", bridge=bridge.id, photo=frame.id))


def _draw_tile(context: PageContext, frame: Photo, x: float, y: float) -> None:
    tile, jpeg, waiting = context.read(photos.tile_at, frame.id, x, y)
    if jpeg:
        st.image(jpeg, width=320)
    else:
        html.notice("Its pixels have been asked for." if waiting else "This place was not kept at full resolution.")
    if not context.person.may("reviewer"):
        return
    with st.container(horizontal=True):
        marking = st.button("Mark a missed crack here")
        asking = frame.device and st.button("Ask the device for more pixels")
    if marking:
        with telling():
            finding = context.run(entries.mark_crack, frame.id, tile)
            if finding.standing == "confirmed":
                tell(f"It is now in finding {finding.number}, which is confirmed.")
            else:
                said = f"which had another verdict. That now stands as “{finding.verdict}”."
                tell(html.join(["It is part of", finding_link(finding), said]), "warn")
    if asking:
        with telling():
            asked = context.attempt(tiles.ask_for_tiles, frame.id, [tile])
            tell(f"Asked for {count(asked, 'more tile')}. They come when the device next calls.")
