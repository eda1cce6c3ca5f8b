"""Elements, their quantities and signed reports. Bridges are ranked again, by how much is bad."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "elements",
        *_columns(_NUMBER, "id", "number", "parent"),
        *_columns(sa.Text(), "span_key", "unit"),
        *_columns(sa.Text(), "span", "structure", nullable=True),
        *(*_columns(sa.Double(), "total"), *_columns(sa.Boolean(), "removed"), sa.Column("filed", sa.JSON())),
        _refers("elements", "bridge", sa.Text(), "bridges"),
        sa.PrimaryKeyConstraint("id", name="pk_elements"),
        sa.UniqueConstraint("bridge", "number", "parent", "span_key", name="uq_elements_bridge_number_parent_span_key"),
    )
    op.create_table(
        "element_names",
        _refers("element_names", "bridge", sa.Text(), "bridges"),
        *(*_columns(sa.Text(), "key"), *_columns(_NUMBER, "number")),
        sa.PrimaryKeyConstraint("bridge", "key", name="pk_element_names"),
    )
    others = {
        ("overrules", "element_id", "elements"): [
            *(*_columns(sa.Text(), "day", "reason", "by"), *_columns(sa.DateTime(), "at")),
            *(*_columns(sa.JSON(), "measured"), sa.Column("states", sa.JSON())),
        ],
        ("stations", "frame_id", "frames"): [
            *(*_columns(sa.Double(), "x", "y"), *_columns(sa.Text(), "direction"), sa.Column("station", sa.Double())),
        ],
        ("reports", "bridge", "bridges"): [
            *(*_columns(sa.Text(), "inspection", "engineer", "by"), *_columns(sa.DateTime(), "at")),
            *_columns(sa.LargeBinary(), "sha256", "pdf"),
        ],
    }
    for (table, name, parent), columns in others.items():
        reference = _refers(table, name, sa.Text() if name == "bridge" else _NUMBER, parent)
        op.create_table(
            table, *_columns(_NUMBER, "id"), reference, *columns, sa.PrimaryKeyConstraint("id", name=f"pk_{table}")
        )
        op.create_index(f"ix_{table}_{name}", table, [name])
    op.add_column("site", sa.Column("logo", sa.LargeBinary()))
    op.add_column("bridges", sa.Column("worst", _NUMBER, nullable=False, server_default="0"))
    op.execute("INSERT INTO stale (bridge) SELECT id FROM bridges WHERE findings > 0")


def _columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def _refers(table: str, name: str, kind: Any, parent: str) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(f"{parent}.id", name=f"fk_{table}_{name}"), nullable=False)
