"""A view's place, masks, scale and schedule."""

import streamlit as st

from spanwatch_cloud.actions.corrections import scale_between
from spanwatch_cloud.actions.views import read_mask, set_view
from spanwatch_cloud.ingest.placing import PLACE_FIELDS
from spanwatch_cloud.reports import pictures, wording
from spanwatch_cloud.store.bridges import bridge_by_id
from spanwatch_cloud.store.tables import FrameRow, ViewRow
from spanwatch_cloud.store.views import cameras_on, find_view, key_of, latest_frame, masks_of
from spanwatch_dashboard.parts import html, inputs, scripts
from spanwatch_dashboard.parts.visit import Visit, on_click, telling
from spanwatch_shared.names import clean_name
from spanwatch_shared.pictures.masks import Mask, Masks


def draw(visit: Visit) -> None:
    name = clean_name(visit.query.get("name", ""))
    with visit.reading() as session:
        if not (bridge := bridge_by_id(session, visit.query.get("bridge", ""))):
            html.notice(html.join(["There is no such bridge.", html.link("Go to Devices", "devices")]))
            return
        view = find_view(session, bridge.id, name) or ViewRow(bridge=bridge.id, name=name, masks=[])
        frame, masks = latest_frame(session, view), masks_of(view)
        picture = pictures.with_masks(frame, masks) if frame else None
        cameras = [each for each in cameras_on(session, bridge.id) if key_of(each.view) == key_of(name)]
    html.title(view.name, html.join(["A view of", html.link(bridge.name, "bridge", id=bridge.id)]))
    for camera in cameras:
        state = f"Its camera is {camera.state}{f': {camera.detail}' if camera.detail else ''}. " * bool(camera.state)
        holds = (
            f"A change is pending until {camera.device} has it."
            if camera.pending
            else f"{camera.device} has these settings."
        )
        html.notice(state + holds, "warn" if camera.pending or camera.detail else "good")
    left, right = st.columns([3, 2], gap="large")
    with left:
        points = (
            scripts.pointer(picture, 2, f"view-{hash((view.bridge, view.name, masks))}", "Its latest picture")
            if picture
            else []
        )
        html.note("Its latest picture, with masks in blue." if picture else "It has no picture yet.")
    with right:
        if visit.person.may("admin"):
            _draw_masks(visit, view, masks, points)
            _draw_scale(visit, view, frame, points)
    if visit.person.may("admin"):
        _draw_settings(visit, view)
    else:
        scale = view.mm_per_px and f"{wording.in_units(view.mm_per_px, visit.chosen):.3g} {visit.chosen.units}/px"
        html.facts(
            [*((field.capitalize(), getattr(view, field)) for field in PLACE_FIELDS), ("Scale", scale or "none")]
        )


def _draw_masks(visit: Visit, view: ViewRow, masks: Masks, points: list[tuple[float, float]]) -> None:
    def keep(*kept: Mask) -> None:
        visit.attempt(set_view, view.bridge, view.name, masks=kept)

    html.heading(
        "Masks",
        "What they cover is not inspected, and never leaves the device. Click two opposite corners, or type them.",
    )
    for index, mask in enumerate(masks):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            html.show(" ".join(f"({x:g}, {y:g})" for x, y in mask))
            st.button(
                "Remove", f"remove-{hash(mask)}-{index}", on_click=on_click(keep, *masks[:index], *masks[index + 1 :])
            )
    clicked = ", ".join(f"{round(100 * share, 1):g}" for point in points for share in point) if points[1:] else ""
    typed = st.text_input(
        "Left, top, right, bottom, in percent of the picture", clicked, key=f"mask-{clicked}-{len(masks)}"
    )
    if st.button("Add the mask"):
        with telling():
            keep(*masks, read_mask(typed))


def _draw_scale(visit: Visit, view: ViewRow, frame: FrameRow | None, points: list[tuple[float, float]]) -> None:
    if not frame:
        return
    html.heading("Calibrate", "Click both ends of something whose length you know.")
    length_mm = inputs.length_input(visit, "Length between the points", "view-length")
    if st.button("Set the scale", disabled=len(points) < 2 or not length_mm) and length_mm:
        with telling("The view's photos have the new scale."):
            one, other = ((x * frame.width, y * frame.height) for x, y in points)
            visit.attempt(
                set_view, view.bridge, view.name, mm_per_px=scale_between(frame, one, other, length_mm).mm_per_px
            )


def _draw_settings(visit: Visit, view: ViewRow) -> None:
    held = {field: getattr(view, field) for field in (*PLACE_FIELDS, "mm_per_px", "every_s", "full_every_s")}
    key = f"settings-{hash((view.bridge, view.name, *held.values()))}"
    with st.form(key):
        said: dict[str, str | float | None] = {**inputs.place_inputs(key, view)}
        first, second, third = st.columns(3)
        with first:
            said["mm_per_px"] = inputs.length_input(visit, "Scale", f"{key}-scale", view.mm_per_px, "/px")
        said["every_s"] = second.number_input(
            "Seconds between pictures", 0.1, 1e8, view.every_s, 60.0, "%g", placeholder="As on the device"
        )
        said["full_every_s"] = third.number_input(
            "Seconds between full pictures", 0.1, 1e8, view.full_every_s, 3600.0, "%g", placeholder="A day"
        )
        reaimed = st.checkbox(
            "The camera now points elsewhere, and that is as it should be. This ends the calibration."
        )
        if st.form_submit_button("Save", type="primary"):
            with telling("Saved."):
                visit.attempt(
                    set_view, view.bridge, view.name, reaimed, **{k: v for k, v in said.items() if v != held[k]}
                )
