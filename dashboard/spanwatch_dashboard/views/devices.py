"""Devices, and when each was last heard."""

import streamlit as st

from spanwatch_cloud.store.devices import DeviceSummary, latest_losses, list_devices
from spanwatch_dashboard.parts import Visit, ago, note, pager, table, title
from spanwatch_shared.console import count

_PER_PAGE = 50
_CAUSES = {
    "pixels-evicted": "Its pixels made room on a full spool",
    "pixels-damaged": "Its pixels were damaged on the device",
    "frame-evicted": "It made room on a full spool",
    "frame-damaged": "Its file was damaged on the device",
    "disk-full": "The device could not write it to disk",
    "pixels-gone": "The device no longer had its pixels",
    "restored-over": "A restore removed it, and the device has not sent it again",
    "unreadable": "The device could not read the file",
    "rejected": "The server rejected it",
}


def draw(visit: Visit) -> None:
    title("Devices")
    st.fragment(_draw_list, run_every=5)(visit)


def _draw_list(visit: Visit) -> None:
    with visit.reading() as session:
        devices, losses = list_devices(session), latest_losses(session, 50)
    if not devices:
        st.info("There are no devices yet. On the server, add one and copy its file to it:")
        st.code("spanwatch device add drone-1 --bridge B-17 --out drone-1.toml", "sh")
        return
    header = ("Device", "Bridges", "Last heard", "Waiting on it", "Received", "Given up", "Old pixels dropped")
    table(header, map(_row, devices[pager(len(devices), _PER_PAGE)]))
    note("A device keeps the pixels of finished photos while it has room, so that more of them can be asked for.")
    if losses:
        st.subheader("Given up lately", anchor=False)
        note("These photos were not inspected in full. Import them from the camera's card, or take them again.")
        rows = ((r.device, r.name or r.sha256.hex()[:12], _CAUSES[r.cause], ago(r.reported_at)) for r in losses)
        table(("Device", "Photo", "Why", "Reported"), rows)


def _row(device: DeviceSummary) -> tuple[str, ...]:
    heard = device.last_heard_at
    return (
        device.name + " (revoked)" * device.revoked,
        ", ".join(device.bridges),
        f"{ago(heard)} ({heard:%Y-%m-%d %H:%M} UTC)" if heard else "never",
        "not known" if device.backlog is None else count(device.backlog, "photo"),
        f"{device.bytes_received / 1e6:,.1f} MB",
        count(sum(device.given_up.values()), "photo"),
        count(device.trimmed, "photo"),
    )
