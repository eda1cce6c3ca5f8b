"""One finding, at full resolution."""

import streamlit as st

from spanwatch_cloud.actions.tiles import ask_for_surroundings
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.findings import evidence_of, finding_by_id
from spanwatch_dashboard.parts import Visit, chance, finding_facts, note, pager, table, title
from spanwatch_shared.console import count

_TILES_PER_PAGE = 24


def draw(visit: Visit) -> None:
    with visit.reading() as session:
        if not (finding := finding_by_id(session, st.query_params.get("id", ""))):
            st.info("There is no such finding.")
            return
        sighting = finding.sightings[0]
        evidence = evidence_of(session, sighting.frame)
        visit.link("bridge", "← Its bridge", finding.bridge)
        title(f"Finding {finding.id}")
        note(f"Bridge {finding.bridge} · {chance(finding.score)} likely a crack · not confirmed by a person")
        if not finding.verified:
            st.warning("Unverified: some of its pixels were gone from the device. Importing the photo fills them in.")
        whole, side = st.columns([2, 1], gap="medium")
        mosaic = pictures.mosaic(sighting, evidence)
        whole.image(mosaic, "Darker parts were not sent at full resolution.", width="stretch")
        with side:
            st.image(pictures.place_in_frame(sighting), "Its place in the photo", width="stretch")
            table((), finding_facts(finding))
            st.download_button("Download the picture", mosaic, f"finding-{finding.id}.jpg", "image/jpeg")
            if sighting.frame.device and visit.person.may("reviewer"):
                st.button("Ask the device for the pixels around it", on_click=_ask, args=(visit, sighting.id))
        if own := sorted((each for each in evidence if each.tile in sighting.tiles), key=lambda each: each.tile):
            st.subheader("Tile by tile, at full resolution", anchor=False)
            shown = own[pager(len(own), _TILES_PER_PAGE)]
            with st.container(horizontal=True):
                for each in shown:
                    box = sighting.frame.grid.boxes[each.tile]
                    st.image(pictures.close_up(sighting, each), f"x {box.x}, y {box.y} · {chance(each.score)}")


def _ask(visit: Visit, sighting_id: str) -> None:
    with visit.writing() as session:
        asked = ask_for_surroundings(session, visit.person, sighting_id)
    st.toast(f"Asked for {count(asked, 'tile')}. They come when the device next calls." if asked else "Asked already.")
