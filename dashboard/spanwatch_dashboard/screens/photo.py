"""One photo, in the viewer; or all those of an inspection."""

import streamlit as st

from spanwatch_cloud.queries import photos, wording
from spanwatch_cloud.queries.bridges import bridge_by_id
from spanwatch_cloud.queries.findings import findings_in
from spanwatch_cloud.queries.maps import surface_of_frame
from spanwatch_cloud.queries.photos import Photo
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.context import PageContext, sentence
from spanwatch_dashboard.parts.findings import finding_link, photo_card, state_badges
from spanwatch_dashboard.parts.viewer import draw_viewer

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
    html.cards(
        photo_card(
            each.id,
            context.read(photos.path_of, each.id),
            each.shortcoming,
            each.assessed and f"assessed for {each.assessed}",
        )
        for each in frames[:_LISTED]
    )
    inputs.pager(key, len(frames), _LISTED)


def _draw_photo(context: PageContext, frame: Photo) -> None:
    bridge = context.read(bridge_by_id, frame.bridge or "")
    belongs = html.link(bridge.name, "bridge", id=bridge.id) if bridge else "waiting for a bridge"
    html.title(context.read(photos.path_of, frame.id), belongs, frame.place, "withdrawn" if frame.withdrawn else None)
    left, right = st.columns([13, 5], gap="medium")
    with left:
        draw_viewer(context, frame.id, marking=True)
    with right:
        if why := frame.shortcoming:
            html.notice(html.join([sentence(why), "Blue parts were not inspected." if frame.skipped else None]), "warn")
        findings = sorted(context.read(findings_in, context.chosen, frame.id), key=lambda each: each.number)
        rows = (
            (html.join([finding_link(each), html.faint(each.size)], " · "), state_badges(each)) for each in findings
        )
        html.table((), ([html.lines(*row)] for row in rows))
        html.facts(
            [
                ("Assessed for", frame.assessed),
                ("Taken", frame.taken),
                ("Position", frame.position and "{:.5f}, {:.5f}".format(*frame.position)),
                *(("Camera", frame.camera), ("Device", frame.device), ("Folder", frame.folder), ("View", frame.view)),
                ("Size", f"{frame.width:,} × {frame.height:,} px"),
                ("Scale", wording.scale(frame.mm_per_px, context.chosen)),
            ]
        )
        pages = {"On the map": "map"} if context.read(surface_of_frame, frame.id) else {}
        pages |= {"Correct this photo": "corrections"} if context.person.may("reviewer") else {}
        if bridge:
            html.row(
                *(html.page_button(label, page, bridge=bridge.id, photo=frame.id) for label, page in pages.items())
            )
