"""Time zones as people type them."""

import difflib
import re
from zoneinfo import available_timezones

from spanwatch_shared.errors import SpanwatchError


def clean_zone(text: str) -> str:
    """Give the IANA name of a zone typed in any letter case, or as an offset from UTC in whole hours."""
    typed = "_".join(text.split()).casefold()
    if offset := re.fullmatch(r"(?:utc|gmt)?_?([+-])0?(\d\d?)(?::?00)?", typed):
        typed = f"etc/gmt{'+-'[offset[1] == '+']}{offset[2]}"  # those zones' signs are the other way round
    known = {name.casefold(): name for name in sorted(available_timezones())}
    if typed in known:
        return known[typed]
    cities = {key.rpartition("/")[2]: name for key, name in known.items()} | known
    near = difflib.get_close_matches(typed[:64], cities, n=1)
    raise SpanwatchError(
        f"{text!r} is not a time zone; use a name such as {cities[near[0]] if near else 'Europe/Oslo'}"
    )
