"""Defects that cover an area. All that was stored is of cracks, and no frame was assessed for anything else."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table in ("sightings", "findings", "verdicts"):
        op.add_column(table, sa.Column("defect", sa.Text(), nullable=False, server_default="crack"))
    op.add_column("sightings", sa.Column("area", sa.JSON(none_as_null=True)))
    op.add_column("sightings", sa.Column("heeded", sa.Boolean()))
    op.create_index("ix_sightings_heeded", "sightings", ["heeded"])
    for name in ("area_mm2", "diameter_mm"):
        op.add_column("findings", sa.Column(name, sa.Double()))
    for name in ("for_review", "leaking"):
        op.add_column("findings", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("frames", sa.Column("assessed", sa.Text(), nullable=False, server_default=""))
    op.add_column("frame_data", sa.Column("areas", sa.JSON(none_as_null=True)))
    op.add_column("bridges", sa.Column("has_areas", sa.Boolean(), nullable=False, server_default=sa.false()))
