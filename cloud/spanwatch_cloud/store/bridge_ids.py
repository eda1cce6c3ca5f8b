"""Find a bridge by any of its ids, and change or delete all that refers to one."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Column, ColumnElement, Table, delete, or_, select, tuple_, update
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import BridgeAliasRow, BridgeRow, DeviceRow, GrantRow, Row, UploadRow, now
from spanwatch_cloud.store.views import reports_of
from spanwatch_shared.names import fold

_BRIDGES = Row.metadata.tables[BridgeRow.__tablename__]


def current_id(session: Session, bridge_id: str) -> str:
    """Follow a change of id, for the exact id that a device names."""
    alias = session.get(BridgeAliasRow, bridge_id)
    return alias.bridge if alias else bridge_id


def bridges_named(session: Session, ids: Collection[str]) -> dict[str, list[BridgeRow]]:
    """Find for each id the bridge that has or had exactly it, or else all that have or had it in another case."""
    keys, spellings = {fold(each) for each in ids}, dict[str, dict[str, BridgeRow]]()
    former = select(BridgeAliasRow.id, BridgeRow).join(BridgeRow).where(BridgeAliasRow.key.in_(keys))
    for query in (former, select(BridgeRow.id, BridgeRow).where(BridgeRow.key.in_(keys))):
        for spelling, bridge in session.execute(query):
            spellings.setdefault(fold(spelling), {})[spelling] = bridge
    return {
        each: [alike[each]] if each in alike else sorted(set(alike.values()), key=lambda bridge: bridge.id)
        for each in ids
        for alike in [spellings.get(fold(each), {})]
    }


def bridge_named(session: Session, bridge_id: str) -> BridgeRow | None:
    """Find the one bridge that an id leads to, in any letter case and after any change of id."""
    found = bridges_named(session, [bridge_id])[bridge_id] if bridge_id.isprintable() else []
    return found[0] if len(found) == 1 else None


def former_ids(session: Session, bridge_id: str) -> list[str]:
    """List the ids that a bridge has had, the oldest first."""
    query = select(BridgeAliasRow.id).where(BridgeAliasRow.bridge == bridge_id)
    return list(session.scalars(query.order_by(BridgeAliasRow.renamed_at)))


def search_text(bridge_id: str, name: str) -> str:
    """Give the text in which a search looks for a bridge."""
    return fold(f"{bridge_id} {name}")


def change_id(session: Session, old: str, new: str) -> None:
    """Give a bridge a free id, and keep the old one as an alias. Frames keep the id that they were offered under."""
    session.flush()
    held = session.execute(select(_BRIDGES).where(BridgeRow.id == old).with_for_update()).mappings().one()
    name = new if held["name"] == old else held["name"]
    renamed = {"id": new, "key": fold(new), "name": name, "search": search_text(new, name)}
    session.execute(delete(BridgeAliasRow).where(BridgeAliasRow.id == new))
    session.execute(_BRIDGES.insert().values({**held, **renamed}))
    for table in Row.metadata.sorted_tables:
        for column in _bridge_columns(table):
            session.execute(update(table).where(column == old).values({column.name: new}))
    session.execute(delete(BridgeRow).where(BridgeRow.id == old))
    session.expire_all()
    session.add(BridgeAliasRow(id=old, key=fold(old), bridge=new, renamed_at=now()))
    for upload in session.scalars(select(UploadRow).where(UploadRow.bridge == new)).all():
        upload.caption = upload.caption | {"bridge": new}
    for device in session.scalars(select(DeviceRow).join(GrantRow).where(GrantRow.bridge == new)).all():
        reports = [
            replace(report, key=report.key._replace(bridge=new)) if report.key.bridge == old else report
            for report in reports_of(device)
        ]
        device.views = msgspec.to_builtins(reports)
    session.flush()


def delete_bridge(session: Session, bridge_id: str) -> None:
    """Delete a bridge, and every row that cannot be without it. Other rows that point at these let go."""
    session.flush()
    doomed: dict[Table, ColumnElement[bool]] = {_BRIDGES: BridgeRow.id == bridge_id}
    for table in Row.metadata.sorted_tables:  # each comes after those that it refers to
        conditions = [column == bridge_id for column in _bridge_columns(table)]
        for key in table.foreign_key_constraints:
            if key.referred_table in doomed and key.referred_table not in (_BRIDGES, table):
                parents = select(*(each.column for each in key.elements)).where(doomed[key.referred_table])
                refers = tuple_(*key.columns).in_(parents.correlate(None))
                if optional := [column.name for column in key.columns if column.nullable]:
                    session.execute(update(table).where(refers).values(dict.fromkeys(optional)))
                else:
                    conditions.append(refers)
        if conditions:
            doomed[table] = or_(*conditions)
    for table, condition in reversed(doomed.items()):
        session.execute(delete(table).where(condition))
    session.expire_all()


def _bridge_columns(table: Table) -> Iterator[Column[Any]]:
    """Alerts and quarantined messages name a bridge with no foreign key."""
    return (column for column in table.columns if column.name == "bridge" or column.references(_BRIDGES.c.id))
