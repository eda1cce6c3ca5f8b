"""Record imports and their unreadable files, and spell each place in one way."""

import re
import unicodedata
from pathlib import PurePosixPath

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("frames", sa.Column("inspection_corrected", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("upload_files", sa.Column("note", sa.Text(), nullable=True))
    op.create_table(
        "imports",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("inspection", sa.Text(), nullable=False),
        sa.Column("last_inspection", sa.Text(), nullable=True),
        sa.Column("last_folder", sa.Text(), nullable=True),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_imports_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
        sa.UniqueConstraint("bridge", "began_at", name="uq_imports_bridge_began_at"),
    )
    unreadable = op.create_table(
        "unreadable_files",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("bridge", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("start_bytes", _INTEGER, nullable=False),
        sa.Column("start_sha256", sa.LargeBinary(), nullable=False),
        sa.Column("met_at", sa.DateTime(), nullable=False),
        sa.Column("inspection", sa.Text(), nullable=True),
        sa.Column("placed", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["bridge"], ["bridges.id"], name="fk_unreadable_files_bridge"),
        sa.PrimaryKeyConstraint("id", name="pk_unreadable_files"),
    )
    op.create_index("ix_unreadable_files_bridge_name", "unreadable_files", ["bridge", "name"], unique=False)
    _list_failed_uploads(unreadable)
    _respell_places()


def _list_failed_uploads(unreadable: sa.Table) -> None:
    connection = op.get_bind()
    failed = sa.text(
        "SELECT u.bridge, u.began_at, f.path, f.fault FROM upload_files f JOIN uploads u ON u.id = f.upload_id "
        "WHERE f.state = 'failed' ORDER BY f.id DESC"
    ).columns(began_at=sa.DateTime())
    frames = sa.table(
        "frames", *map(sa.column, ("bridge", "folder", "name", "inspection")), sa.column("read_at", sa.DateTime())
    )
    rows = {}
    for bridge, began_at, path, fault in connection.execute(failed).all():
        name, folder = PurePosixPath(path).name, "/".join(PurePosixPath(path.lstrip("/")).parent.parts)
        since = sa.select(frames.c.inspection).where(frames.c.bridge == bridge, frames.c.read_at >= began_at)
        beside = since.where(frames.c.folder == folder).order_by(frames.c.read_at).limit(1)
        if not connection.scalar(beside.where(frames.c.name == name)):
            inspection = connection.scalar(beside)
            rows[bridge, folder, name] = {
                "bridge": bridge,
                "name": name,
                "folder": folder,
                "cause": (fault or "").removeprefix("could not be read: "),
                "start_bytes": 0,
                "start_sha256": b"",
                "met_at": began_at,
                "inspection": inspection,
                "placed": inspection is not None,
                "withdrawn": False,
            }
    if rows:
        op.bulk_insert(unreadable, list(rows.values()))


def _respell_places() -> None:
    """Where a bridge has several spellings of one place, that of its earliest photo stays."""
    connection = op.get_bind()
    for field in ("span", "element", "face"):
        spellings: dict[tuple[str, str], str] = {}
        of_frames = f"SELECT bridge, {field} FROM frames GROUP BY bridge, {field} ORDER BY min(id)"
        for query in (of_frames, f"SELECT bridge, {field} FROM views ORDER BY name"):
            for bridge, old in connection.execute(sa.text(query)).all():
                if old and (new := spellings.setdefault((bridge, _key(field, old)), old)) != old:
                    for table in ("frames", "views", "findings"):
                        respell = f"UPDATE {table} SET {field} = :new WHERE bridge = :bridge AND {field} = :old"
                        connection.execute(sa.text(respell), {"new": new, "bridge": bridge, "old": old})


def _key(field: str, text: str) -> str:
    key = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return re.sub(r"\A(span(?:[\s.:#-]+|(?=\d)))*(?=\w)(0+(?=\d))?", "", key) if field == "span" else key
