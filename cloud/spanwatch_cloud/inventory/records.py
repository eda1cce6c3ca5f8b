"""The national XML and JSON files as tables, so that they are read as a spreadsheet is."""

from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError, iterparse

import msgspec

from spanwatch_shared.errors import SpanwatchError

MAX_JSON_BYTES = 200_000_000
Record = dict[str, Any]


def xml_records(name: str, file: BinaryIO) -> Iterator[Record]:
    """Yield each FHWAED. Python's parser reads no outside entity, and limits how far inner ones expand."""
    file.seek(0)
    try:
        events = iterparse(file, ("start", "end"))
        _, root = next(events)
        for event, each in events:
            if event == "end" and _tag(each) == "FHWAED":
                yield {_tag(child): child.text for child in each}
                root.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise SpanwatchError(f"{name}: damaged XML ({error})") from error


def json_records(name: str, file: BinaryIO, inner: str | None) -> list[Record]:
    """List the bridges of an SNBI file, or their `inner` records, each with its bridge's values."""
    file.seek(0)
    if len(content := file.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
        raise SpanwatchError(f"{name}: JSON larger than {MAX_JSON_BYTES // 10**6} MB; split it")
    try:
        found = msgspec.json.decode(content.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SpanwatchError(f"{name}: damaged JSON, or not UTF-8 ({error})") from error
    if isinstance(found, dict):
        lists = [each for each in found.values() if isinstance(each, list)]
        found = lists[0] if lists and "BID01" not in _upper(found) else [found]
    bridges = list(map(_upper, found))
    if inner:
        return [each | _upper(part) for each in bridges if isinstance(parts := each.get(inner), list) for part in parts]
    return bridges


def _upper(record: object) -> Record:
    return {key.upper(): value for key, value in record.items()} if isinstance(record, dict) else {"": "?"}


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].upper()
