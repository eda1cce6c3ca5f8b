"""Bridges, worst first."""

import streamlit as st

from spanwatch_cloud.store.bridges import RANKING_RULE, BridgeSummary, ranked_bridges
from spanwatch_dashboard.parts import Visit, ago, heading, note, pager, title
from spanwatch_shared.console import count

_PER_PAGE = 25


def draw(visit: Visit) -> None:
    title("Bridges")
    st.fragment(_draw_list, run_every=5)(visit)


def photo_counts(bridge: BridgeSummary) -> str:
    counts = {
        "still arriving": bridge.photos_pending,
        "unusable": bridge.photos_unusable,
        "with unverified tiles": bridge.photos_unverified,
    }
    others = [f"{number:,} {what}" for what, number in counts.items() if number]
    return ", ".join([f"{count(bridge.photos_inspected, 'photo')} inspected", *others])


def _draw_list(visit: Visit) -> None:
    with visit.reading() as session:
        bridges = ranked_bridges(session)
    if not bridges:
        st.info("There are no bridges yet. On the server, add one and import its photos:")
        st.code('spanwatch bridge add B-17 --name "Mill Creek viaduct"\nspanwatch import photos/ --bridge B-17', "sh")
        return
    note(f"Worst first. {RANKING_RULE}")
    for bridge in bridges[pager(len(bridges), _PER_PAGE)]:
        with st.container(border=True):
            name, state, photos, link = st.columns([4, 3, 4, 1.5], vertical_alignment="center")
            with name:
                heading(bridge.name, bridge.id if bridge.id != bridge.name else "")
            with state:
                _draw_state(bridge)
            with photos:
                note(photo_counts(bridge) + (f"; latest {ago(bridge.last_photo_at)}" if bridge.last_photo_at else ""))
            with link:
                visit.link("bridge", "Open →", bridge.id)


def _draw_state(bridge: BridgeSummary) -> None:
    if bridge.findings:
        st.badge(f"{count(bridge.findings, 'finding')} · {count(bridge.cracked_tiles, 'tile')}", color="red")
    elif not bridge.inspected:
        st.badge("Not inspected", color="gray")
    elif bridge.photos_pending or bridge.photos_unusable or bridge.photos_unverified:
        st.badge("Partly inspected; no crack found", color="yellow")
    else:
        st.badge("No crack found in its photos", color="green")
