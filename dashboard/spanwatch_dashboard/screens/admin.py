"""Bridges, people, alerts and settings."""

from collections.abc import Callable
from zoneinfo import available_timezones

import streamlit as st

from spanwatch_cloud.actions import alerts, bridges, people, signing_in
from spanwatch_cloud.actions.setup import set_preferences
from spanwatch_cloud.actions.views import MATERIALS
from spanwatch_cloud.reports.wording import local
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.visit import Visit, on_click, tell, telling
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_PROBLEMS, _ACTS = 200, 50


def draw(visit: Visit) -> None:
    html.title("Admin")
    parts: dict[str, Callable[[Visit], None]] = {
        "Bridges": _draw_bridges,
        "Users": _draw_users,
        "Alerts": _draw_alerts,
        "Settings": _draw_settings,
        "API": _draw_tokens,
        "Log": _draw_log,
    }
    for tab, part in zip(st.tabs(list(parts), key="admin", on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                part(visit)


def _draw_bridges(visit: Visit) -> None:
    html.heading(
        "Import an inventory",
        "A National Bridge Inventory file, or your own CSV or XLSX list with a column of ids. Importing again updates.",
    )
    file = st.file_uploader("Inventory file", label_visibility="collapsed", max_upload_size=400)
    if st.button("Import", disabled=not file) and file:
        problems: list[str] = []
        with telling(rerun=False), visit.reading(), st.spinner("Importing…"):
            file.seek(0)
            added, known = bridges.import_bridges(
                visit.site.store, visit.person, file.name, file, problems.append, problems.append
            )
            html.notice(
                f"{count(added, 'bridge')} added, {known:,} known already, {count(len(problems), 'problem')}.",
                "warn" if problems else "good",
            )
        html.table((), ([problem] for problem in problems[:_PROBLEMS]))
    html.heading("Add or change one bridge")
    with st.form("bridge", clear_on_submit=True, border=False):
        columns = st.columns([2, 3, 2, 2])
        bridge_id, name = columns[0].text_input("Id", max_chars=64), columns[1].text_input("Name", max_chars=200)
        latitude = columns[2].number_input("Latitude", -90.0, 90.0, None, format="%.6f")
        longitude = columns[3].number_input("Longitude", -180.0, 180.0, None, format="%.6f")
        if st.form_submit_button("Save the bridge"):
            with telling():
                if (latitude is None) != (longitude is None):
                    raise SpanwatchError("give both latitude and longitude, or neither")
                position = None if latitude is None or longitude is None else (latitude, longitude)
                saved = visit.attempt(bridges.add_bridge, bridge_id, name.strip() or None, position)
                tell(html.join([f"Saved {saved.name}.", html.link("Upload a flight", "upload", bridge=saved.id)]))


def _draw_users(visit: Visit) -> None:
    def give_link(name: str, reset: bool) -> None:
        url = visit.attempt(signing_in.sign_in_link, name, visit.site.settings.dashboard_url, reset)
        tell(
            html.lines(
                f"Send this link to {name}. It works once, within a day, and is not shown again.", html.tag("code", url)
            )
        )

    with visit.reading() as session:
        users = people.list_users(session, visit.person)
    rows = (
        (
            u.name,
            u.role,
            local(u.signed_in_at, visit.chosen) if u.signed_in_at else "never",
            "yes" if u.password_hash else "not yet",
        )
        for u in users
    )
    html.table(("Name", "Role", "Last sign-in", "Password"), rows)
    html.heading(
        "Invite",
        "A viewer sees everything. A reviewer also gives verdicts, uploads and corrects. "
        "An admin also runs this page and the devices.",
    )
    with (
        st.form("invite", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name, role = st.text_input("Name", max_chars=64), st.selectbox("Role", people.ROLES)
        if st.form_submit_button("Invite"):
            with telling():
                give_link(visit.attempt(people.add_user, name, role).name, False)
    html.heading("Change a user")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        other = st.selectbox(
            "User", [user.name for user in users if user.name != visit.person.name], None, placeholder="Choose a user"
        )
        new_role = st.selectbox("New role", people.ROLES, None, placeholder="Choose a role")
        st.button(
            "Set the role",
            on_click=on_click(visit.attempt, people.set_role, other, new_role),
            disabled=not (other and new_role),
        )
        st.button("Reset the password", on_click=on_click(give_link, other, True), disabled=not other)
        st.button("Remove", on_click=on_click(visit.attempt, people.remove_user, other), disabled=not other)


def _draw_alerts(visit: Visit) -> None:
    with visit.reading() as session:
        addresses = alerts.list_addresses(session, visit.person)
    if not addresses:
        html.notice("Alerts show only on the Today page. Add an address to have them sent.")
    for address in addresses:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            html.show(
                html.lines(
                    address.shown,
                    html.faint(html.join([f"{address.waiting} waiting" * bool(address.waiting), address.error], ": ")),
                )
            )
            st.button(
                "Remove", f"remove-{address.id}", on_click=on_click(visit.attempt, alerts.remove_address, address.id)
            )
    with (
        st.form("address", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        target = st.text_input("An e-mail address, or a webhook's URL", max_chars=2000)
        if st.form_submit_button("Add"):
            with telling():
                visit.attempt(alerts.add_address, target)
    if not visit.site.folder.settings().smtp_host:
        html.note("E-mail waits until the server is given a mail server, with: spanwatch setup --smtp-host")
    if st.button("Send a test alert", disabled=not addresses):
        with telling("It is on its way. If it fails, the cause will show here."):
            visit.attempt(alerts.send_test)


def _draw_settings(visit: Visit) -> None:
    chosen, zones = visit.chosen, sorted(available_timezones())
    with st.form("settings", border=False):
        first, second = st.columns(2)
        said: dict[str, object] = {
            "units": first.selectbox(
                "Units", ("mm", "in"), int(chosen.units == "in"), {"mm": "Millimetres", "in": "Inches"}.__getitem__
            ),
            "timezone": second.selectbox(
                "Time zone, also of cameras that name none",
                zones,
                zones.index(chosen.timezone) if chosen.timezone else None,
                placeholder="Not set: times are in UTC",
            ),
        }
        first, second, third = st.columns(3)
        said["alert_state"] = first.selectbox("Alert on a crack from state", (1, 2, 3), chosen.alert_state - 1)
        said["silent_after_h"] = second.number_input(
            "A device is silent after (hours)", 0.1, 1e4, float(chosen.silent_after_h), 1.0, "%g"
        )
        said["overdue_after_days"] = third.number_input(
            "Not inspected lately means (days)", 1, 10_000, chosen.overdue_after_days
        )
        html.heading(
            "Limits of condition states", "The defaults follow agencies' summaries of AASHTO's defects 1130 and 1110."
        )
        limits = {}
        for material in MATERIALS:
            widths = []
            for column, words, mm in zip(
                st.columns(2), ("state 2 from", "state 3 above"), getattr(chosen.limits, material), strict=True
            ):
                with column:
                    widths.append(
                        inputs.length_input(visit, f"{material.capitalize()}: {words}", f"{material}-{words}-{mm}", mm)
                    )
            limits[material] = tuple(widths)
        if st.form_submit_button("Save", type="primary"):
            changes = {name: value for name, value in said.items() if value != getattr(chosen, name)}
            if any(widths != getattr(chosen.limits, material) for material, widths in limits.items()):
                changes["limits"] = limits
            with telling("Saved."), st.spinner("Saving…"):
                visit.attempt(set_preferences, **changes)


def _draw_tokens(visit: Visit) -> None:
    html.note(
        "A token lets a GIS or an asset system read everything, "
        f"at {visit.site.settings.dashboard_url}/api/v1/findings.geojson for example."
    )
    with visit.reading() as session:
        tokens = signing_in.list_api_tokens(session, visit.person)
    for token in tokens:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            html.show(token.name, html.faint(f"added {local(token.added_at, visit.chosen)}"))
            st.button(
                "Revoke",
                f"revoke-{token.sha256.hex()[:12]}",
                on_click=on_click(visit.attempt, signing_in.revoke_api_token, token.name),
            )
    with (
        st.form("token", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("What it is for", max_chars=64)
        if st.form_submit_button("Make a token"):
            with telling():
                tell(
                    html.lines(
                        "Copy it now. It is not shown again.",
                        html.tag("code", visit.attempt(signing_in.add_api_token, name)),
                    )
                )


def _draw_log(visit: Visit) -> None:
    with visit.reading() as session:
        acts = people.latest_acts(session, visit.person, _ACTS * inputs.page_of("acts"), _ACTS + 1)
    html.note("Verdicts are in each finding's own history.")
    html.table(("When", "Who", "What"), ((local(act.at, visit.chosen), act.by, act.what) for act in acts[:_ACTS]))
    inputs.pager("acts", len(acts), _ACTS)
