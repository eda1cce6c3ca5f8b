"""A view's place, masks, scale and schedule."""

from typing import Any

import streamlit as st

from spanwatch_cloud.actions.corrections import scale_between
from spanwatch_cloud.actions.views import calibrate_view, change_masks, count_calibrated, read_mask, set_view
from spanwatch_cloud.findings import wording
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.bridge_ids import bridge_named
from spanwatch_cloud.store.tables import FrameRow, ViewRow
from spanwatch_cloud.store.tables.base import PLACE_FIELDS
from spanwatch_cloud.store.views import cameras_on, find_view, key_of, latest_frame, masks_of
from spanwatch_dashboard.parts import html, inputs, scripts
from spanwatch_dashboard.parts.context import PageContext, on_click, tell, telling
from spanwatch_shared.console import count
from spanwatch_shared.names import clean_name
from spanwatch_shared.pictures.masks import Masks
from spanwatch_shared.typed_numbers import Range

_SECONDS = Range(0.1, 1e8)


def draw(context: PageContext) -> None:
    name = clean_name(context.query.get("name", ""))
    with context.reading() as session:
        if not (bridge := bridge_named(session, context.query.get("bridge", ""))):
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
        points = []
        if frame and picture:
            key = f"view-{hash((view.bridge, view.name, masks, view.aim, frame.width, frame.height))}"
            points = scripts.pointer(picture, 2, key, "Its latest picture")
            html.note("Its latest picture, with masks in blue.")
        elif view.aimed_at:
            html.note("It has no picture since its camera was re-aimed. Calibrate it once one has come.")
        else:
            html.note("It has no picture yet.")
    with right:
        if context.person.may("admin"):
            _draw_masks(context, view, masks, points)
            _draw_scale(context, view, frame, points)
    if context.person.may("admin"):
        _draw_settings(context, view)
    else:
        place = [(field.capitalize(), getattr(view, field)) for field in PLACE_FIELDS]
        html.facts([*place, ("Scale", _scale_of(context, view))])


def _draw_masks(context: PageContext, view: ViewRow, masks: Masks, points: list[tuple[float, float]]) -> None:
    change = context.bound(change_masks, view.bridge, view.name)
    html.heading(
        "Masks",
        "What they cover is not inspected, and never leaves the device. Click two opposite corners, or type them.",
    )
    for index, mask in enumerate(masks):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            html.show(" ".join(f"({x:g}, {y:g})" for x, y in mask))
            st.button("Remove", f"remove-{hash(mask)}-{index}", on_click=on_click(change, (), (mask,)))
    clicked = ", ".join(f"{round(100 * share, 1):g}" for point in points for share in point) if points[1:] else ""
    typed = st.text_input(
        "Left, top, right, bottom, in percent of the picture", clicked, key=f"mask-{clicked}-{len(masks)}"
    )
    if st.button("Add the mask"):
        with telling():
            change((read_mask(typed),))


def _draw_scale(context: PageContext, view: ViewRow, frame: FrameRow | None, points: list[tuple[float, float]]) -> None:
    if not frame:
        return
    if frame.moved:
        html.heading("Calibrate", "The camera has moved. Accept that below, and calibrate on its next picture.")
        return
    html.heading("Calibrate", "Click both ends of something whose length you know.")
    length_mm = inputs.length_input(context, "Length between the points", "view-length")
    if st.button("Set the scale", disabled=len(points) < 2 or not length_mm) and length_mm:
        with telling():
            context.require_readable()
            one, other = ((x * frame.width, y * frame.height) for x, y in points)
            scale = scale_between(frame, one, other, length_mm)
            _tell_scale(context, context.attempt(calibrate_view, view.bridge, view.name, frame.id, scale.mm_per_px))


def _scale_of(context: PageContext, view: ViewRow) -> str:
    chosen = context.chosen
    return f"{wording.in_units(view.mm_per_px, chosen):.3g} {chosen.units}/px" if view.mm_per_px else "none"


def _tell_scale(context: PageContext, view: ViewRow) -> None:
    with context.reading() as session:
        photos = count(count_calibrated(session, view), "stored photo")
    tell(
        f"The view's scale is {_scale_of(context, view)}, and it was given to {photos}. Photos that have a scale of "
        "their own, another size or an earlier aim do not take it."
    )


def _draw_settings(context: PageContext, view: ViewRow) -> None:
    held = {field: getattr(view, field) for field in (*PLACE_FIELDS, "mm_per_px", "every_s", "full_every_s")}
    key = f"settings-{hash((view.bridge, view.name, view.aim or 0, *held.values()))}"
    with st.form(key):
        said: dict[str, str | float | None] = {**inputs.place_inputs(key, view)}
        first, second, third = st.columns(3)
        with first:
            said["mm_per_px"] = inputs.length_input(context, "Scale", f"{key}-scale", view.mm_per_px, "/px")
        with second:
            said["every_s"] = inputs.number_input(
                context, "Seconds between pictures", f"{key}-every", _SECONDS, view.every_s, "As on the device"
            )
        with third:
            said["full_every_s"] = inputs.number_input(
                context, "Seconds between full pictures", f"{key}-full", _SECONDS, view.full_every_s, "A day"
            )
        reaimed = st.checkbox(
            "The camera now points elsewhere, and that is as it should be. This ends the calibration.",
            key=f"{key}-reaimed",
        )
        if st.form_submit_button("Save", type="primary"):
            with telling():
                changes: dict[str, Any] = {field: value for field, value in said.items() if value != held[field]}
                saved = context.attempt(set_view, view.bridge, view.name, reaimed, **changes)
                tell("Saved." if changes or reaimed else "Nothing was changed.")
                if changes.get("mm_per_px"):
                    _tell_scale(context, saved)
