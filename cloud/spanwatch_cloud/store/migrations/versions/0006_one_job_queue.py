"""Each upload is a job, and a job counts how often it was started."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.alter_column("jobs", "said", new_column_name="message")
    op.alter_column("jobs", "share", new_column_name="progress")
    op.add_column("jobs", sa.Column("bridge", sa.Text()))
    op.add_column("jobs", sa.Column("subject", sa.Text()))
    op.add_column("jobs", sa.Column("started_at", sa.DateTime()))
    op.add_column("jobs", sa.Column("attempts", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(
        'INSERT INTO jobs (kind, "by", bridge, subject, asked_at, state, message, progress, last_verdict) '
        "SELECT 'import', \"by\", bridge, id, began_at, 'queued', 'waiting for files, or for its turn', 0, 0 "
        "FROM uploads ORDER BY began_at"
    )
    op.execute(
        "UPDATE jobs SET state = 'done', message = 'no file is left to inspect', progress = 1 WHERE kind = 'import' "
        "AND subject NOT IN (SELECT upload_id FROM upload_files WHERE state IN ('expected', 'queued', 'held'))"
    )
