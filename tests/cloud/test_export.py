"""Findings and bridges, on their way to and from other programs."""

import pytest

from tests.cloud.survey import SCALED, add, name_of, photo, table


def test_empty_export_is_still_well_formed(site):
    assert (site.findings(), table(site)) == ([], [])
    assert site.json("export", "--format", "geojson") == {"type": "FeatureCollection", "features": []}


def test_csv_keeps_peoples_text_as_text_and_numbers_as_numbers(site):
    add(site, photo(0, position=(46.5, -92.25)), options=(*SCALED, "--span", "-2", "--element", 'Träger, "süd"'))
    for name, cell in (("=1+1", "'=1+1"), ("@home", "'@home"), ("a;+1", "a;'+1"), ("I-35; north", "I-35; north")):
        site.run("bridge", "set", "B1", "--name", name)
        (row,) = table(site)
        assert row["bridge_name"] == cell
    assert (row["span"], row["element"], row["longitude"], row["growing"]) == (
        "'-2",
        'Träger, "süd"',
        "-92.25",
        "false",
    )


def test_csv_has_both_the_gauges_width_and_the_photos(site):
    site.run("finding", "rate", add(site, photo(0))[0]["id"], "--gauge-mm", 2)
    (row,) = table(site)
    assert float(row["width_mm"]) == float(row["gauge_mm"]) == 2
    assert float(row["width_low_mm"]) < float(row["measured_width_mm"]) < float(row["width_high_mm"]) < 1


def test_geojson_places_a_finding_at_its_camera_or_else_its_bridge_or_nowhere(site):
    def places():
        features = site.json("export", "--format", "geojson", "--bridge", "B1")["features"]
        return {f["properties"]["position_from"]: f["geometry"] and f["geometry"]["coordinates"] for f in features}

    add(site, photo(0, position=(46.5, -92.25)), photo(1, concrete=1))
    assert places() == {"camera": pytest.approx([-92.25, 46.5]), None: None}
    site.run("bridge", "add", "B1", "--position", 60, 10)
    assert places()["bridge"] == [10, 60]


def test_importing_a_list_again_updates_its_bridges_and_keeps_their_findings(site):
    for name in ("Old Mill", "New Mill"):
        (path := site.root / "list.csv").write_text(f"id,name,latitude,longitude\nB1,{name},60,10\nB2,Ford,61,11\n")
        site.run("bridge", "import", path)
        add(site, photo(0))
    assert [(each["id"], each["name"]) for each in site.json("bridge", "list", "--json")] == [
        ("B1", "New Mill"),
        ("B2", "Ford"),
    ]
    assert [(row["bridge_name"], row["photos"]) for row in table(site)] == [("New Mill", name_of(photo(0)))]
