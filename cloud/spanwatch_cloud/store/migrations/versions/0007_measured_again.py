"""Find the sightings that an older method measured, and tell lines that may be joints from cracks."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    with op.batch_alter_table("frames") as frames:
        frames.drop_column("followed")
    op.create_index("ix_sightings_method", "sightings", ["method"])
    op.add_column("findings", sa.Column("may_be_joint", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("alerts", sa.Column("remeasured", sa.Boolean(), nullable=False, server_default=sa.false()))
