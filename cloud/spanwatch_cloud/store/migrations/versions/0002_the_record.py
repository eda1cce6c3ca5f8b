"""Numbers that stay with their crack, what each entry had seen, and alerts that close."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from math import ceil
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_tables()
    _number_sightings()
    _number_former_sightings()
    _note_what_was_seen()
    _move_alerts()
    _flag_frames()
    _list_stale()
    _drop_the_rest()


def _add_tables() -> None:
    op.create_table(
        "numbers",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("number", _INTEGER, nullable=False),
        sa.Column("finding_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_numbers_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_numbers"),
        sa.UniqueConstraint("bridge", "number", name="uq_numbers_bridge_number"),
    )
    op.create_table(
        "members",
        sa.Column("number_id", _INTEGER, nullable=False),
        sa.Column("sighting_id", sa.Text(), nullable=False),
        sa.Column("seniority", _INTEGER, nullable=False),
        sa.Column("joined_after", _INTEGER, nullable=False),
        sa.Column("left_after", _INTEGER),
        sa.ForeignKeyConstraint(["number_id"], ["numbers.id"], name="fk_members_number_id"),
        sa.PrimaryKeyConstraint("number_id", "sighting_id", name="pk_members"),
    )
    op.create_table(
        "seen",
        sa.Column("verdict_id", _INTEGER, nullable=False),
        sa.Column("sighting_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["verdict_id"], ["verdicts.id"], name="fk_seen_verdict_id"),
        sa.PrimaryKeyConstraint("verdict_id", "sighting_id", name="pk_seen"),
    )
    op.create_table(
        "stale",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("finding_id", sa.Text()),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_stale_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_stale"),
    )
    for table, column in (
        ("findings", "rating_outdated"),
        ("findings", "gauge_outdated"),
        ("frames", "mostly_skipped"),
    ):
        op.add_column(table, sa.Column(column, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_index("ix_alerts_acknowledged_at_raised_at", "alerts")
    with op.batch_alter_table("alerts") as alerts:
        alerts.add_column(sa.Column("number_id", _INTEGER))
        alerts.add_column(sa.Column("finding_id", sa.Text()))
        alerts.add_column(sa.Column("closed_at", sa.DateTime()))
        alerts.create_foreign_key("fk_alerts_number_id", "numbers", ["number_id"], ["id"])
    for table, *columns in (
        ("numbers", "finding_id"),
        ("members", "sighting_id"),
        ("seen", "sighting_id"),
        ("sightings", "pin"),
        ("frames", "bridge", "name", "folder"),
        ("alerts", "number_id"),
        ("alerts", "finding_id"),
        ("alerts", "acknowledged_at", "closed_at", "raised_at"),
    ):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)


def _rows(query: str, **values: object) -> Sequence[Any]:
    return op.get_bind().execute(sa.text(query), values).all()


def _run(statement: str, **values: object) -> None:
    op.get_bind().execute(sa.text(statement), values)


def _number(bridge: str, number: int, finding_id: str) -> int:
    """The id of that number's row, which is made if there is none."""
    values = {"bridge": bridge, "number": number, "finding_id": finding_id}
    columns = "(bridge, number, finding_id) VALUES (:bridge, :number, :finding_id)"
    _run(f"INSERT INTO numbers {columns} ON CONFLICT DO NOTHING", **values)
    return int(_rows("SELECT id FROM numbers WHERE bridge = :bridge AND number = :number", **values)[0].id)


def _member(number_id: int, sighting_id: str, seniority: int, joined_after: int, left_after: int | None) -> None:
    values = {"n": number_id, "s": sighting_id, "rank": seniority, "joined": joined_after, "left": left_after}
    _run("INSERT INTO members VALUES (:n, :s, :rank, :joined, :left) ON CONFLICT DO NOTHING", **values)


def _latest_entry() -> int:
    return int(_rows("SELECT coalesce(max(id), 0) FROM verdicts")[0][0])


def _number_sightings() -> None:
    """A finding keeps its number and id, and holds too the numbers that were merged into it."""
    latest = _latest_entry()
    merges = "SELECT s.finding_id, max(v.id) FROM verdicts v JOIN sightings s ON s.id = v.sighting_id"
    merged_at = {row[0]: row[1] for row in _rows(f"{merges} WHERE v.kind = 'merge' GROUP BY s.finding_id")}
    for (bridge,) in _rows("SELECT id FROM bridges WHERE numbered > 0"):
        findings = _rows("SELECT id, number FROM findings WHERE bridge = :bridge ORDER BY number", bridge=bridge)
        taken, sightings = {finding.number for finding in findings}, defaultdict(list)
        query = "SELECT s.id, s.finding_id, s.first_number FROM sightings s JOIN frames f ON f.id = s.frame_id"
        for row in _rows(f"{query} WHERE f.bridge = :bridge ORDER BY f.received_at, s.id", bridge=bridge):
            sightings[row.finding_id].append(row)
        for finding in findings:
            parts = defaultdict(list)
            for row in sightings[finding.id]:
                parts[finding.number if row.first_number in {None, *taken} else row.first_number].append(row.id)
            taken.update(parts)
            own = parts.pop(finding.number, [])
            holds_id = finding.id in own or not own
            lowest = _number(bridge, finding.number, finding.id if holds_id else own[0])
            for seniority, sighting_id in enumerate(own):
                _member(lowest, sighting_id, seniority, 0, None)
            for number, ids in parts.items():
                merged = _number(bridge, number, finding.id if finding.id in ids else ids[0])
                joined_after = merged_at.get(finding.id, 0) if own else 0
                for seniority, sighting_id in enumerate(ids):
                    _member(merged, sighting_id, seniority, 0, None)
                    _member(lowest, sighting_id, len(own) + seniority, joined_after, None)
        for seniority, row in enumerate(sightings[None], 10**6):
            if row.first_number:
                _member(_number(bridge, row.first_number, row.id), row.id, seniority, 0, latest)


def _number_former_sightings() -> None:
    """The id of a sighting that was replaced still leads to its crack, and a rollback still gives back its number."""
    latest = _latest_entry()
    _run(
        "INSERT INTO members SELECT m.number_id, h.id, m.seniority, m.joined_after, :latest FROM heirs h "
        "JOIN members m ON m.sighting_id = h.heir WHERE h.id NOT IN (SELECT id FROM sightings) ON CONFLICT DO NOTHING",
        latest=latest,
    )
    gone = "SELECT id, number FROM heirs WHERE number IS NOT NULL AND id NOT IN (SELECT id FROM sightings)"
    numbers = {row.id: row.number for row in _rows(gone)}
    frames = "SELECT bridge, sha256, width, height FROM frames WHERE rescored AND bridge IS NOT NULL"
    for frame in _rows(frames) if numbers else ():
        for tile in range(ceil(frame.width / 256) * ceil(frame.height / 256)):
            digest = hashlib.sha256(bytes(frame.sha256) + tile.to_bytes(2) + frame.bridge.encode()).digest()
            if (key := base64.b32encode(digest).decode().lower()[:12]) in numbers:
                _member(_number(frame.bridge, numbers[key], key), key, 10**6, 0, latest)


def _note_what_was_seen() -> None:
    """An entry had seen its own sighting, and those that had come by then and were not merged in later."""
    _run("INSERT INTO seen SELECT id, sighting_id FROM verdicts WHERE sighting_id IS NOT NULL")
    _run(
        "INSERT INTO seen SELECT DISTINCT v.id, theirs.sighting_id FROM verdicts v "
        "JOIN members own ON own.sighting_id = v.sighting_id AND own.joined_after <= v.id "
        "JOIN members theirs ON theirs.number_id = own.number_id AND theirs.joined_after <= v.id "
        "JOIN sightings s ON s.id = theirs.sighting_id JOIN frames f ON f.id = s.frame_id "
        "WHERE f.received_at <= v.at AND NOT v.on_tile ON CONFLICT DO NOTHING"
    )


def _move_alerts() -> None:
    _run(
        "UPDATE alerts SET finding_id = sighting_id, number_id = (SELECT n.id FROM members m "
        "JOIN numbers n ON n.id = m.number_id WHERE m.sighting_id = alerts.sighting_id AND n.bridge = alerts.bridge "
        "ORDER BY n.number DESC LIMIT 1) WHERE sighting_id IS NOT NULL"
    )
    closing = sa.text(
        "UPDATE alerts SET closed_at = :now, text = 'This alert is closed, since its photos were withdrawn or moved. "
        "It said: ' || text WHERE sighting_id IS NOT NULL "
        "AND NOT EXISTS (SELECT 1 FROM members m WHERE m.number_id = alerts.number_id AND m.left_after IS NULL)"
    )
    op.execute(closing.bindparams(sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime())))


def _flag_frames() -> None:
    """0 is inspected and 1 masked. 2, 5 and 6 are dark, blurred and fogged."""
    after, query = 0, "SELECT id, skipped FROM frames WHERE id > :after AND length(skipped) > 0 ORDER BY id LIMIT 1000"
    while frames := _rows(query, after=after):
        for after, packed in frames:
            count = bytes(packed).count
            if count(0) < count(2) + count(5) + count(6) or count(0) < (len(packed) - count(1)) / 4:
                _run("UPDATE frames SET mostly_skipped = :yes WHERE id = :id", yes=True, id=after)


def _list_stale() -> None:
    _run("INSERT INTO stale (bridge) SELECT id FROM bridges WHERE photographed_on IS NOT NULL")
    _run(
        "INSERT INTO stale (bridge, finding_id) SELECT bridge, id FROM findings "
        "WHERE sighting_count > 1 OR state >= 3 OR id IN (SELECT s.finding_id FROM sightings s "
        "WHERE s.id IN (SELECT sighting_id FROM seen UNION SELECT sighting_id FROM alerts))"
    )


def _drop_the_rest() -> None:
    op.drop_table("heirs")
    for table in ("verdicts", "alerts"):
        op.drop_index(f"ix_{table}_sighting_id", table)
    for table, column in (("verdicts", "sighting_id"), ("alerts", "sighting_id"), ("sightings", "first_number")):
        with op.batch_alter_table(table) as altered:
            altered.drop_column(column)
