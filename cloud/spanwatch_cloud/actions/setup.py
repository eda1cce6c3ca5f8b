"""Change the installation's settings."""

from typing import Any

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.broker import certificates
from spanwatch_cloud.findings import derive
from spanwatch_cloud.settings import DataFolder, Settings
from spanwatch_cloud.store.database import site
from spanwatch_cloud.store.preferences import Preferences, tile_origin
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import make_private_folder
from spanwatch_shared.validation import in_plain_words, plain_errors
from spanwatch_shared.zones import clean_zone


def set_up(by: Person, folder: DataFolder, changes: dict[str, Any]) -> Settings:
    """Change the named settings of the data folder. Nothing is saved unless the whole is valid."""
    by.require("admin")
    current = folder.settings()
    if changes.get("host") and current.broker == "embedded":
        changes = {"broker": "mosquitto"} | changes
    try:
        settings = msgspec.convert(msgspec.to_builtins(current) | changes, Settings)
    except msgspec.ValidationError as error:
        if "$.host" in str(error):
            raise SpanwatchError("the host must be a bare name or address, such as bridges.example.org") from error
        raise SpanwatchError(in_plain_words(error)) from error
    make_private_folder(folder.path)
    certificates.renew(folder, settings)
    if settings.tls:
        certificates.trusted_authority(folder, settings)
    folder.save(settings)
    return settings


def set_preferences(session: Session, by: Person, /, **changes: Any) -> Preferences:
    """Change the named preferences."""
    by.require("admin")
    if changes.get("timezone"):
        changes["timezone"] = clean_zone(changes["timezone"])
    changes |= {name: (changes[name] or "").strip() or None for name in ("map_tiles", "map_credit") if name in changes}
    if changes.get("map_tiles") and not tile_origin(changes["map_tiles"]):
        raise SpanwatchError("a tile server's address looks like https://tiles.example.org/{z}/{x}/{y}.png")
    with plain_errors():
        chosen = msgspec.convert(site(session).preferences | changes, Preferences)
    site(session).preferences = msgspec.json.decode(msgspec.json.encode(chosen))
    for name in changes:
        value = tile_origin(chosen.map_tiles) if name == "map_tiles" else getattr(chosen, name)  # it may hold a key
        record(session, by, f"set {name.replace('_', ' ')} to {'nothing' if value is None else value}")
    if "limits" in changes:
        for bridge_id in session.scalars(
            select(BridgeRow.id).where(BridgeRow.numbered > 0).order_by(BridgeRow.id)
        ).all():
            derive.restate(session, derive.lock_bridge(session, bridge_id))
    return chosen
