"""Bridges' folded and former ids, their hand edits, and the record of which masks were removed."""

import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ROWS_AT_ONCE = 5000
_BY_HAND = "added or changed bridge "
_BRIDGES = sa.table("bridges", *map(sa.column, ("id", "key", "name", "latitude")), sa.column("edited", sa.JSON()))


def upgrade() -> None:
    op.add_column("bridges", sa.Column("key", sa.Text(), nullable=False, server_default=""))
    op.add_column("bridges", sa.Column("edited", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("views", sa.Column("removed_masks", sa.JSON(), nullable=False, server_default="[]"))
    _fold_ids()
    _mark_hand_edits()
    op.create_index("ix_bridges_key", "bridges", ["key"])
    op.create_table(
        "bridge_aliases",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("renamed_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_bridge_aliases_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_bridge_aliases"),
    )
    op.create_index("ix_bridge_aliases_key", "bridge_aliases", ["key"])
    op.create_table(
        "briefings",
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("masks", sa.JSON(), nullable=False),
        sa.Column("inferred", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["device"], ["devices.name"], name="fk_briefings_device"),
        sa.PrimaryKeyConstraint("device", "digest", name="pk_briefings"),
    )


def _fold_ids() -> None:
    """In Python, since neither database folds letters beyond ASCII as it does."""
    connection = op.get_bind()
    ids = connection.scalars(sa.select(_BRIDGES.c.id)).all()
    change = sa.update(_BRIDGES).where(_BRIDGES.c.id == sa.bindparam("held")).values(key=sa.bindparam("folded"))
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        keys = [
            {"held": each, "folded": " ".join(unicodedata.normalize("NFC", each).casefold().split())}
            for each in ids[start : start + _ROWS_AT_ONCE]
        ]
        connection.execute(change, keys)


def _mark_hand_edits() -> None:
    """The log says which bridges a person has saved, but not which of their values, so all that are set count."""
    connection, what = op.get_bind(), sa.table("acts", sa.column("what", sa.Text())).c.what
    saved = sa.select(sa.func.substr(what, len(_BY_HAND) + 1)).where(what.startswith(_BY_HAND))
    for bridge in connection.execute(sa.select(_BRIDGES).where(_BRIDGES.c.id.in_(saved))).all():
        is_set = {"name": bridge.name != bridge.id, "position": bridge.latitude is not None}
        edited = [field for field in is_set if is_set[field]]
        connection.execute(sa.update(_BRIDGES).where(_BRIDGES.c.id == bridge.id).values(edited=edited))
