"""One state for a frame, a revision for a bridge, and a finding's remembered geometry."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("bridges", sa.Column("revision", _INTEGER, nullable=False, server_default="0"))
    op.add_column("findings", sa.Column("geometry", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("frames", sa.Column("state", sa.Text(), nullable=False, server_default="waiting"))
    marked = "EXISTS (SELECT 1 FROM verdicts v WHERE v.frame_id = frames.id AND v.on_tile AND v.kind = 'crack')"
    op.execute(
        "UPDATE frames SET followed = coalesce(followed, '[]'), state = CASE "
        "WHEN complete AND derived THEN 'complete' WHEN complete THEN 'unassigned' "
        f"WHEN derived AND (provisional OR {marked}) THEN 'provisional' WHEN derived THEN 'supplementing' "
        "WHEN followed IS NULL THEN 'waiting' ELSE 'following' END"
    )
    op.drop_index("ix_frames_device_complete", "frames")
    with op.batch_alter_table("frames") as frames:
        for column in ("complete", "derived", "provisional"):
            frames.drop_column(column)
        frames.alter_column("followed", existing_type=sa.JSON(), nullable=False)
    op.create_index("ix_frames_state_device", "frames", ["state", "device"])
