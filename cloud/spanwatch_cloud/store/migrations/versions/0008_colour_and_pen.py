"""Keep colour beside the gray pixels, and the edits that people make with the pen."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("frame_data", sa.Column("chroma", sa.LargeBinary()))
    op.add_column("frame_data", sa.Column("unedited", sa.LargeBinary()))
    op.add_column("evidence", sa.Column("chroma", sa.LargeBinary()))
    op.create_index("ix_frames_device_id", "frames", ["device", "id"])
    columns = ["kind", "acknowledged_at", "closed_at", "raised_at"]
    op.create_index(f"ix_alerts_{'_'.join(columns)}", "alerts", columns)
    op.create_table(
        "edits",
        sa.Column("verdict_id", _NUMBER, sa.ForeignKey("verdicts.id", name="fk_edits_verdict_id")),
        sa.Column("frame_id", _NUMBER, sa.ForeignKey("frames.id", name="fk_edits_frame_id")),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("points", sa.JSON(), nullable=False),
        sa.Column("reach_px", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("verdict_id", "frame_id", name="pk_edits"),
    )
    op.create_index("ix_edits_frame_id", "edits", ["frame_id"])
