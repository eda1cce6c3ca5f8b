"""Latitudes and longitudes as people write them. A ValueError's text follows the column and the value."""

import re

from spanwatch_cloud.inventory.entries import Position

LATITUDE, LONGITUDE = "NS", "EW"

_PART = r"\d{1,3}(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?P<before>[NSEW])?\ ?(?P<sign>[-+])?\ ?
    (?P<degrees>{_PART}(?:E[-+]\d\d?)?)
    (?:(?:\ ?(?:[°º˚D:-]|DEG)\ ?|\ )(?P<minutes>{_PART})
        (?:(?:\ ?['\u2019\u2032M:-]\ ?|\ )(?P<seconds>{_PART}))?
    )?
    \ ?(?:[°º˚'"\u2019\u201d\u2032\u2033]{{1,2}}|DEG)?\ ?(?P<after>[NSEW])?""",
    re.VERBOSE,
)


def angle(text: str, axis: str, hemisphere: str = "") -> float:
    """Parse an angle to signed degrees. `hemisphere` is the letter that the heading gives to values without one."""
    what, limit = ("latitude", 90) if axis == LATITUDE else ("longitude", 180)
    text = " ".join(text.upper().replace("\u2212", "-").replace("–", "-").split())
    text = re.sub(r"NORTH|SOUTH|EAST|WEST", lambda word: word[0][0], text)
    if re.search(r"M ?[\d.,]+S$", text):
        raise ValueError("ends in an s that may mean seconds or south; end it with N, S, E or W")
    match = _ANGLE.fullmatch(re.sub(r"(?<=\d)S(?= ?[NSEW]$)", "", text))
    if not match or (match["before"] and match["after"]):
        raise ValueError(f"is not a {what} in degrees")
    letter = match["before"] or match["after"] or ("" if match["sign"] else hemisphere)
    if letter not in axis:
        raise ValueError(f"is not a {what}; are the columns swapped?")
    if letter == axis[0] and match["sign"] == "-":
        raise ValueError(f"has both a minus sign and {letter}")
    parts = [float(part.replace(",", ".")) for part in match.group("degrees", "minutes", "seconds") if part]
    if any(part % 1 for part in parts[:-1]) or (degrees := sexagesimal(*parts)) > limit:
        raise ValueError(f"is not a {what} in degrees")
    return -degrees if match["sign"] == "-" or letter == axis[1] else degrees


def sexagesimal(degrees: float, minutes: float = 0, seconds: float = 0) -> float:
    """Convert to decimal degrees, rounded to a centimetre so that a place has one value however it is written."""
    if minutes >= 60 or seconds > 60:  # rounding does give 60 seconds
        raise ValueError("has more than 60 minutes or seconds")
    return round(degrees + minutes / 60 + seconds / 3600, 7)


def angle_pair(text: str) -> Position:
    """Parse a latitude and a longitude in one cell. Angles hold commas and spaces too, so every split is tried."""
    text = " ".join(text.strip("()[]").split())[:100]
    for gap in (r" ?[;/] ?|, ", r",", r" "):
        found = set()
        for split in re.finditer(gap, text):
            try:
                found.add((angle(text[: split.start()], LATITUDE), angle(text[split.end() :], LONGITUDE)))
            except ValueError:
                continue
        # 38,9 is half a position with a decimal comma; whole degrees would miss a bridge by miles.
        found = {pair for pair in found if pair == (0, 0) or (pair[0] % 1 and pair[1] % 1) or "." in text}
        if len(found) == 1:
            return found.pop()
    raise ValueError("is not a latitude and a longitude, such as 47.61, -122.33")
