"""Charts, as Vega-Lite. Every series differs in shape or has its words, as well as its colour."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import streamlit as st

from spanwatch_cloud.assessment.condition import middle
from spanwatch_cloud.queries.series import WidthProfile
from spanwatch_cloud.queries.values import Preferences
from spanwatch_cloud.queries.wording import in_units
from spanwatch_cloud.vision.measuring.measures import Width

_PROFILE_POINTS = 1500


def _draw(rows: Sequence[Mapping[str, object]], **spec: Any) -> None:
    st.vega_lite_chart(spec={"data": {"values": rows}, "usermeta": {"embedOptions": {"actions": False}}, **spec})


def states_over_time(states: Mapping[str, Counter[int | None]]) -> None:
    names = {1: "state 1", 2: "state 2", 3: "state 3", 4: "state 4", None: "not rated"}
    days: dict[str, Counter[int | None]] = {name[:16]: counts for name, counts in sorted(states.items())}
    rows = [
        {"day": day, "state": name, "cracks": counts[state]}
        for day, counts in days.items()
        for state, name in names.items()
    ]
    shown = [
        name for state, name in names.items() if state in (1, 2, 3) or any(counts[state] for counts in days.values())
    ]
    colours = {"domain": list(names.values()), "range": ["#9fd8b0", "#f8d477", "#f19a91", "#e0685c", "#c9ced8"]}
    encoding = {
        "x": {
            "field": "day",
            "type": "ordinal",
            "axis": {"title": None, "labelAngle": 0 if len(days) < 6 else -40},
            "scale": {"paddingInner": 0.05},
        },
        "y": {
            "field": "state",
            "sort": ["state 4", "state 3", "state 2", "state 1"],
            "axis": {"title": None},
            "scale": {"paddingInner": 0.1},
        },
    }
    squares = {
        "mark": {"type": "rect", "cornerRadius": 4},
        "encoding": {
            "color": {"field": "state", "scale": colours, "legend": None},
            "opacity": {"condition": {"test": "datum.cracks > 0", "value": 1}, "value": 0.12},
        },
    }
    numbers = {
        "mark": {"type": "text", "fontSize": 14, "color": "#22262e"},
        "encoding": {"text": {"field": "cracks"}},
        "transform": [{"filter": "datum.cracks > 0"}],
    }
    _draw(
        [row for row in rows if row["state"] in shown],
        height=70 + 36 * len(shown),
        encoding=encoding,
        layer=[squares, numbers],
    )


def width_over_time(
    widths: Sequence[tuple[str, Width, str]], limits: Sequence[float], chosen: Preferences, scaled: bool
) -> None:
    """Plot widths. Each is a day, a width in mm or else px, and where it comes from."""

    def number(value: float) -> float:
        return round(in_units(value, chosen) if scaled else value, 4)

    rows = [
        {
            "day": f"{day[:10]}T12:00",
            "width": number(middle(width)),
            "low": number(width.low),
            "high": number(width.high),
            "from": source,
        }
        for day, width, source in widths
    ]
    unit, top = chosen.units if scaled else "px, no scale", 1.25 * max(number(width.high) for _, width, _ in widths)
    x = {
        "field": "day",
        "type": "temporal",
        "axis": {"title": None, "format": "%Y-%m-%d", "tickCount": 5},
        "scale": {"padding": 24},
    }
    y = {"type": "quantitative", "title": f"Rated width ({unit})", "scale": {"domain": [0, top]}}
    source = {"field": "from", "legend": {"title": None, "orient": "bottom"}}
    layers: list[dict[str, Any]] = [
        {
            "mark": {"type": "rule", "color": "#8a909c", "size": 2},
            "encoding": {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        {
            "mark": {"type": "point", "filled": True, "size": 90, "opacity": 1, "color": "#e0611f"},
            "encoding": {
                "x": x,
                "y": y | {"field": "width"},
                "shape": source,
                "tooltip": [{"field": f} for f in ("width", "low", "high")],
            },
        },
    ]
    for state, limit in enumerate(limits, 2):
        if number(limit) < top:
            level = {"transform": [{"sample": 1}], "encoding": {"y": {"datum": number(limit)}}}
            text = {
                "type": "text",
                "text": f"state {state} from here",
                "x": 4,
                "align": "left",
                "dy": -7,
                "color": "#8a909c",
            }
            layers += [
                level | {"mark": {"type": "rule", "strokeDash": [4, 4], "color": "#8a909c"}},
                level | {"mark": text},
            ]
    _draw(rows, height=240, layer=layers)


def width_along(profile: WidthProfile, chosen: Preferences) -> None:
    """Plot a crack's width along its length, with the rated width at the place where it was read."""
    unit, per = (chosen.units, in_units(1, chosen)) if profile.scaled else ("px", 1)
    step = 1 + len(profile.along) // _PROFILE_POINTS
    rows = [
        {"along": round(along * per, 2), "width": None if isnan(width) else round(width * per, 4)}
        for along, width in zip(profile.along[::step].tolist(), profile.widths[::step].tolist(), strict=True)
    ]
    low, rated, high = (per * each for each in (profile.rated.low, middle(profile.rated), profile.rated.high))
    x = {"field": "along", "type": "quantitative", "title": f"Along the crack and its branches ({unit})"}
    y = {"field": "width", "type": "quantitative", "title": f"Width ({unit})", "scale": {"domain": [0, 2 * high]}}
    place = {"values": [{"along": profile.rated_at * per, "width": rated, "low": low, "high": high, "top": 1.8 * high}]}
    marks = (
        ({"type": "rule", "size": 4}, {"y": y | {"field": "low"}, "y2": {"field": "high"}}),
        ({"type": "rule", "strokeDash": [2, 3]}, {"y": y, "y2": {"field": "top"}}),
        ({"type": "text", "text": "rated here", "dy": -7}, {"y": y | {"field": "top"}}),
    )
    line = {"type": "line", "color": "#8a909c", "size": 1, "clip": True, "invalid": "break-paths-show-domains"}
    layers = [{"data": place, "mark": mark | {"color": "#e0611f"}, "encoding": {"x": x} | at} for mark, at in marks]
    _draw(rows, height=240, layer=[{"mark": line, "encoding": {"x": x, "y": y}}, *layers])
