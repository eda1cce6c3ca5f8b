"""Add, import and map a bridge's elements, line up their faces, and overrule their quantities."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import BinaryIO

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.actions import corrections
from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.calibrating import lock_surface
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.actions.verdicts import clean_note
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.anchors import anchored
from spanwatch_cloud.findings.faces import DIRECTIONS
from spanwatch_cloud.inventory.catalogue import KINDS, MAX_NUMBER, UNITS, element_name
from spanwatch_cloud.inventory.elements import MAX_QUANTITY, read_elements
from spanwatch_cloud.inventory.reading import Report
from spanwatch_cloud.queries.quantities import ElementQuantities, elements_of, figure, in_a_row, place_on_element
from spanwatch_cloud.store.bridge_ids import bridges_named
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.places import element_numbers, place_key
from spanwatch_cloud.store.tables import ElementNameRow, ElementRow, FrameRow, OverruleRow, StationRow, ViewRow, now
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name, fold
from spanwatch_shared.pictures.photos import printable

_AT_ONCE = 1000
_Key = tuple[str, int, int, str]


def add_element(
    session: Session,
    by: Person,
    bridge_id: str,
    number: int,
    total: float,
    span: str | None = None,
    unit: str | None = None,
    parent: int = 0,
) -> bool:
    """Add an element, or give it another total. Returns whether it is new. An agency's own number needs a unit."""
    by.require("admin")
    bridge = find_bridge(session, bridge_id).id
    row, is_new = _put(session, _held(session, [bridge]), bridge, number, parent, span, unit, total)
    _give_material(session, bridge, number)
    record(session, by, f"set {element_name(number)} of {bridge} to {figure(total)} {UNITS[row.unit]}")
    return is_new


def import_elements(
    store: Store, by: Person, name: str, file: BinaryIO, on_error: Report, bridge_id: str | None = None
) -> tuple[int, int]:
    """Add or update a file's elements, and return how many of each. `bridge_id` is for a file that names no bridge."""
    by.require("admin")
    entries, added, unknown, done = read_elements(name, file, on_error), 0, Counter[str](), set[_Key]()
    while batch := list(islice(entries, _AT_ONCE)):
        with store.writing() as session:
            given = (find_bridge(session, bridge_id).id,) if bridge_id else ()
            named = bridges_named(session, {*given, *(each for entry in batch for each in entry.bridges)})
            held, photographed = _held(session, [row.id for rows in named.values() for row in rows]), set()
            for entry in batch:
                if not (ids := entry.bridges or given):
                    raise SpanwatchError(f"{name}: it has no column of bridges; add one, or name the bridge")
                if not (bridge := next((named[each][0] for each in ids if len(named[each]) == 1), None)):
                    unknown[ids[0]] += 1
                    continue
                try:
                    if (key := _key(bridge.id, entry.number, entry.parent, entry.span)) in done:
                        raise SpanwatchError(
                            f"an earlier row has element {entry.number}; sum them, or name their spans"
                        )
                    row, is_new = _put(session, held, *key[:3], entry.span, entry.unit, entry.total)
                except SpanwatchError as error:
                    on_error(f"{entry.where}: {error}; the row is left out")
                    continue
                row.filed, row.structure = entry.states or row.filed, entry.structure or row.structure
                added += is_new
                done.add(key)
                photographed |= {key[:2]} if bridge.photographed_on else set()
            for each in sorted(photographed):
                _give_material(session, *each)
    for missing, rows in unknown.items():
        on_error(f"{name}: there is no bridge {missing}, so {count(rows, 'element')} left out; add or import it first")
    with store.writing() as session:
        record(session, by, f"imported {count(len(done), 'element')} from {printable(name)}")
    return added, len(done) - added


def remove_element(session: Session, by: Person, element_id: int) -> None:
    """Take an element off its bridge's list. What engineers said of it is kept, and comes back with it."""
    by.require("admin")
    (row := session.get_one(ElementRow, element_id)).removed = True
    record(session, by, f"removed {element_name(row.number)} of {row.bridge}")


def map_name(session: Session, by: Person, bridge_id: str, text: str, number: int) -> None:
    """Say which element some free text means. Its photos and views take that element's material."""
    by.require("reviewer")
    bridge = find_bridge(session, bridge_id).id
    if all(row.number != number for row in elements_of(session, bridge)):
        raise SpanwatchError(f"bridge {bridge} has no element {number}; add it first")
    session.merge(ElementNameRow(bridge=bridge, key=fold(clean_name(text)), number=number))
    derive.lock_bridge(session, bridge)
    _give_material(session, bridge, number, only=text)
    record(session, by, f"mapped “{text}” of {bridge} to {element_name(number)}")


def put_on_element(
    session: Session, by: Person, surface_id: int, number: int | None, station: float | None, direction: str = "right"
) -> None:
    """Say where on its element a surface begins, in feet or as a column. A changed element goes to all its photos."""
    surface, poses = lock_surface(session, by, surface_id)
    if direction not in DIRECTIONS or not 0 <= (station or 0) <= MAX_QUANTITY:
        raise SpanwatchError(f"a station is not negative, and runs {', '.join(DIRECTIONS)}")
    if number and number != place_on_element(session, surface.bridge, surface_id)[0]:
        corrections.set_place(session, by, list(poses), element=str(number))
    corners = np.vstack([each.footprint for each in poses.values()])
    frame_id, x, y = anchored(poses, corners[(corners @ [1, 1j] / DIRECTIONS[direction]).real.argmin()])
    session.add(StationRow(frame_id=frame_id, x=x, y=y, station=station, direction=direction))
    record(session, by, f"put surface {surface.id} of {surface.bridge} at station {station}")


def overrule(
    session: Session, by: Person, seen: ElementQuantities, day: str, states: Sequence[float] | None, reason: str
) -> None:
    """Record an engineer's four states for an element as they saw it on a day, or with None take them back."""
    by.require("reviewer")
    if not (why := clean_note(reason)):
        raise SpanwatchError("give a reason")
    if states is not None and (not all(each >= 0 for each in states) or round(sum(states), 2) > seen.total):
        raise SpanwatchError(f"the states must not be negative, nor sum to more than {figure(seen.total)}")
    if states and seen.unit == "each" and any(each % 1 for each in states):
        raise SpanwatchError("this element is counted in whole numbers")
    bridge = derive.lock_bridge(session, session.get_one(ElementRow, seen.id).bridge)
    given = [round(float(each), 2) for each in states] if states else None
    said = {"states": given, "measured": seen.at_worst, "reason": why, "by": by.name, "at": now()}
    session.add(OverruleRow(element_id=seen.id, day=day, **said))
    record(session, by, f"set {seen.name} of {bridge.id} to {in_a_row(given) if given else 'what the photos give'}")


def with_rest_in(seen: ElementQuantities, states: Sequence[float], state: int | None) -> list[float]:
    """Put what four states leave of an element's total in one of them, unless that would hide defects."""
    if state and not seen.is_overruled and list(states[1:]) == seen.states[1:]:
        if any(low < high for low, high in (seen.ranges or [])[1:]):
            raise SpanwatchError(
                f"the photos give {seen.measured_in_words}, so the rest may have defects; line up the faces on the Map "
                "page, or give all four states"
            )
        if seen.uncounted:
            raise SpanwatchError(
                f"defects on {count(seen.uncounted, 'surface')} are not counted, for lack of a scale or a span; give "
                "those, or all four states"
            )
        if seen.measured.not_rated:
            raise SpanwatchError(
                f"{figure(seen.measured.not_rated)} of the rest has defects that are not rated; review or rate them, "
                "or give all four states"
            )
    return [each + max(0, seen.total - sum(states)) * (number == state) for number, each in enumerate(states, 1)]


def _key(bridge: str, number: int, parent: int, span: str | None) -> _Key:
    return bridge, number, parent, place_key("span", clean_name(span)) if span else ""


def _held(session: Session, bridges: Sequence[str]) -> dict[_Key, ElementRow]:
    rows = session.scalars(select(ElementRow).where(ElementRow.bridge.in_(bridges)))
    return {(row.bridge, row.number, row.parent, row.span_key): row for row in rows}


def _put(
    session: Session,
    held: dict[_Key, ElementRow],
    bridge: str,
    number: int,
    parent: int,
    span: str | None,
    unit: str | None,
    total: float,
) -> tuple[ElementRow, bool]:
    row = held.get(key := _key(bridge, number, parent, span))
    usual = KINDS[number].unit if number in KINDS else row.unit if row else None
    if not 0 < number <= MAX_NUMBER or not 0 <= parent <= MAX_NUMBER:
        raise SpanwatchError(f"an element's number is from 1 to {MAX_NUMBER:,}")
    if (unit := unit or usual) not in UNITS:
        raise SpanwatchError(f"{number} is no national element, so its unit must be given: ft, ft2 or each")
    if usual and unit != usual:
        raise SpanwatchError(f"element {number} is counted in {UNITS[usual]}")
    if not 0.01 <= total <= MAX_QUANTITY or (unit == "each" and total % 1):
        raise SpanwatchError(f"the total quantity must be {'a whole number ' if unit == 'each' else ''}above 0")
    is_new = not row or row.removed
    if not row:
        session.add(row := ElementRow(bridge=bridge, number=number, parent=parent, span_key=key[3], unit=unit))
    row.span, row.total, row.removed, held[key] = key[3] or None, round(total, 2), False, row
    return row, is_new


def _give_material(session: Session, bridge: str, number: int, only: str | None = None) -> None:
    """To the element's photos and views that have none, or to all those that are called `only`."""
    if not (material := KINDS[number].material if number in KINDS else None):
        return
    number_of, changed = element_numbers(session, bridge), list[int]()
    for table in (ViewRow, FrameRow):
        texts = session.scalars(select(table.element).where(table.bridge == bridge).distinct())
        own = [each for each in texts if number_of(each) == number and (not only or fold(only) == fold(each or ""))]
        lacking = table.material.is_distinct_from(material) if only else table.material.is_(None)
        giving = update(table).where(table.bridge == bridge, table.element.in_(own), lacking).values(material=material)
        if table is FrameRow:
            changed += session.scalars(giving.returning(FrameRow.id))
        else:
            session.execute(giving)
    if changed:
        derive.refresh_frames(session, bridge, changed, recount=False)
