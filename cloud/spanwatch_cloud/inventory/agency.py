"""Rows of an agency's own list, whose columns are known by their usual headings."""

import re
from functools import lru_cache, partial

from spanwatch_cloud.inventory.angles import LATITUDE, LONGITUDE, angle, angle_pair
from spanwatch_cloud.inventory.cells import FOOT_M, heading_key, intact_id, length_m, says_nothing, span_count, words
from spanwatch_cloud.inventory.entries import Entry, Material, Position
from spanwatch_cloud.inventory.rows import Header, Row
from spanwatch_shared.names import clean_name

MAX_FACTS = 20

_THING = "(?:bridge|br|structure|struct|str)"
_NUMBER = "(?:id|identifier|no|nr|num|number|ref|reference|code)"
_DEGREES = "(?:in|dd|deg|degrees|dec|decimal|dms|wgs84)*"
_METRES, _FEET = "m|metres?|meters?", "ft|feet|foot"
_HEADINGS = {
    meaning: re.compile(pattern)
    for meaning, pattern in {
        "id": f"id(?:no|number)?|{_THING}{_NUMBER}(?:no|number)?",
        # These are often a row counter or another system's key, so they give way to any of the above.
        "other id": f"(?:asset|nbi)?{_NUMBER}|bridge|structure",
        "name": f"{_THING}?name|nameof{_THING}",
        "latitude": f"(?:gps)?lat(?:itude)?{_DEGREES}(?P<side>n|s|north|south)?",
        "longitude": f"(?:gps)?(?:lon|long|lng|longitude){_DEGREES}(?P<side>e|w|east|west)?",
        "position": "(?:gps)?(?:position|coordinates|coords)|gps|lat(?:itude)?(?:lon|long|lng|longitude)",
        "material": f"(?:{_THING}|main|mainspan|span|superstructure)?material",
        "spans": "(?:no|nr|num|number|total)?(?:of)?spans|spancount",
        "length": f"(?:total|overall)?{_THING}?len(?:gth)?(?:in(?=.))?(?P<unit>{_METRES}|{_FEET})?",
    }.items()
}
_LENGTH = re.compile(rf"(.*?)(?:({_METRES})|({_FEET}|['’]))?\.?", re.IGNORECASE | re.DOTALL)


def meaning(heading: str) -> str | None:
    key = heading_key(heading)
    return next((each for each, pattern in _HEADINGS.items() if pattern.fullmatch(key)), None)


def entry(row: Row) -> Entry:
    bridge_id = clean_name(row.required("id", intact_id))
    if sum(1 for cell in row.cells if cell.strip()) == 1 < len(row.cells) and re.search(r": | .+ .+ |^# ", bridge_id):
        raise ValueError(f"{bridge_id!r} looks like a note, not a bridge")
    return Entry(
        id=bridge_id,
        name=words(row.text("name")) or None,
        position=_position(row),
        material=_material(row.text("material")),
        spans=row.optional("spans", span_count) or None,
        length_m=row.optional("length", partial(_length_m, row.header)),
        facts=_facts(row),
    )


@lru_cache(maxsize=64)
def _suffix(meaning: str, heading: str) -> str:
    """The unit or the hemisphere that a heading gives."""
    match = _HEADINGS[meaning].fullmatch(heading_key(heading))
    return match[1] or "" if match else ""


def _heading_suffix(header: Header, meaning: str) -> str:
    return _suffix(meaning, header.headings[header.columns[meaning]]) if meaning in header.columns else ""


def _position(row: Row) -> Position | None:
    position = row.position(
        partial(angle, axis=LATITUDE, hemisphere=_heading_suffix(row.header, "latitude")[:1].upper()),
        partial(angle, axis=LONGITUDE, hemisphere=_heading_suffix(row.header, "longitude")[:1].upper()),
    ) or row.optional("position", angle_pair)
    return None if position == (0, 0) else position


def _material(text: str) -> Material | None:
    """Plain "concrete" does not say which, and in a mix the main span's material is not known."""
    text = words(text).casefold()
    if re.search(r"steel|timber|wood|masonry|stone|polymer|plastic|earth|\b(?:un|non|not)\W?(?:pre|reinf)", text):
        return None
    if re.search(r"pre\W?stress|(?:pre|post)\W?tension|\b(?:psc|p/?s)\b", text):
        return "prestressed"
    return "reinforced" if re.search(r"\breinf|\br\W?cc?\b", text) else None


def _length_m(header: Header, text: str) -> float | None:
    """A unit in the cell wins over the heading's."""
    match = _LENGTH.fullmatch(text)
    if not match or not (unit := match[2] or match[3] or _heading_suffix(header, "length")):
        raise ValueError("has no unit; head the column 'Length (m)' or 'Length (ft)'")
    return length_m(match[1].strip(), 1 if unit[0] in "mM" else FOOT_M, header.point_is_decimal)


def _facts(row: Row) -> dict[str, str]:
    """The material is also a fact, because most of what that column says is not in `Entry.material`."""
    used = {index for meaning, index in row.header.columns.items() if meaning != "material"}
    facts: dict[str, str] = {}
    for index, (heading, cell) in enumerate(zip(row.header.headings, row.cells, strict=False)):
        if heading and index not in used and not says_nothing(text := words(cell)):
            facts[f"{heading} (column {index + 1})" if heading in facts else heading] = text
            if len(facts) == MAX_FACTS:
                break
    return facts
