"""Surfaces. Frames whose sightings were matched are tied and placed by those matches, so that no finding changes.

All frames are then queued, to look for their other neighbours. Keypoints are found again from the overviews.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_ERROR_PX, _LIKENESS = 3, 0.01
_MATCHES = """
    SELECT a.frame_id AS one, b.frame_id AS other, a.x, a.y, a.width, a.height, m.transform
    FROM matches m JOIN sightings a ON a.id = m.one JOIN sightings b ON b.id = m.other
    WHERE m.sure AND a.frame_id <> b.frame_id ORDER BY m.common_px, m.one, m.other
"""
_FRAMES = (
    "SELECT id, bridge, width, height, mm_per_px, scale_error FROM frames WHERE id IN (SELECT frame_id FROM sightings)"
)


def upgrade() -> None:
    op.drop_table("surfaces")
    _table("keypoints", ["frame_id"], _frame("keypoints"), *_columns(sa.LargeBinary(), "points"))
    ties = _table(
        *("ties", ["one", "other"], _frame("ties", "one"), _frame("ties", "other")),
        *_columns(sa.LargeBinary(), "points"),
        *_columns(sa.Double(), "error_px", "likeness"),
        *_columns(sa.Boolean(), "holds"),
    )
    surfaces = _table(
        *("surfaces", ["id"], *_columns(_NUMBER, "id", "photos", "adjusted"), *_columns(sa.Boolean(), "settled")),
        sa.Column("bridge", sa.Text(), sa.ForeignKey("bridges.id", name="fk_surfaces_bridge"), nullable=False),
        *_columns(sa.Double(), "mm_per_px", "scale_error", nullable=True),
        sa.Column("scale_source", sa.Text()),
    )
    placements = _table(
        *("placements", ["frame_id"], _frame("placements")),
        sa.Column("surface_id", _NUMBER, sa.ForeignKey("surfaces.id", name="fk_placements_surface_id"), nullable=False),
        *_columns(sa.LargeBinary(), "transform"),
        *_columns(sa.Double(), "left", "top", "right", "bottom"),
        *_columns(sa.Boolean(), "searchable"),
    )
    _table("unplaced", ["frame_id"], _frame("unplaced"))
    _table(
        *("windows", ["frame_id"], _frame("windows"), *_columns(sa.Text(), "mosaic"), *_columns(_NUMBER, "x", "y")),
        *(sa.Column("outline", sa.LargeBinary()), sa.Column("crs", sa.Text()), *_columns(sa.JSON(), "to_crs")),
    )
    _table(
        *("calibrations", ["id"], *_columns(_NUMBER, "id"), _frame("calibrations"), *_columns(sa.JSON(), "points")),
        *_columns(sa.Double(), "width_mm", "height_mm", nullable=True),
        *(*_columns(sa.Text(), "by"), *_columns(sa.DateTime(), "at")),
    )
    indexes = "ties other", "surfaces bridge", "surfaces settled", "placements surface_id left", "windows mosaic"
    for table, *columns in map(str.split, (*indexes, "calibrations frame_id")):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)
    op.add_column("sightings", sa.Column("still_shows", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("findings", sa.Column("unchanged_on", sa.Text()))

    _place(_tie(ties), surfaces, placements)
    op.drop_column("matches", "transform")
    op.execute(
        "INSERT INTO unplaced (frame_id) SELECT id FROM frames WHERE bridge IS NOT NULL AND unusable IS NULL "
        "AND NOT withdrawn AND state IN ('outdated', 'provisional', 'supplementing', 'complete')"
    )


def _tie(ties: sa.Table) -> dict[int, dict[int, Any]]:
    """Returns, for each frame, the transforms to it from those that it is tied with."""
    links, rows = defaultdict[int, dict[int, Any]](dict), {}
    for match in op.get_bind().execute(sa.text(_MATCHES).columns(transform=sa.JSON())):
        here, transform = _CORNERS * (match.width, match.height) + (match.x, match.y), np.array(match.transform)
        links[match.other][match.one], links[match.one][match.other] = transform, np.linalg.inv(transform)
        points = np.hstack([here, _moved(here, transform)][:: 1 if match.one < match.other else -1])
        rows[tuple(sorted((match.one, match.other)))] = points.astype("<f8").tobytes()
    same = {"error_px": _ERROR_PX, "likeness": _LIKENESS, "holds": True}
    op.bulk_insert(ties, [{"one": pair[0], "other": pair[1], "points": each, **same} for pair, each in rows.items()])
    return links


def _place(links: dict[int, dict[int, Any]], surfaces: sa.Table, placements: sa.Table) -> None:
    frames, done = {row.id: row for row in op.get_bind().execute(sa.text(_FRAMES))}, set[int]()
    for start in (each for each in sorted(links) if each not in done):
        poses, waiting = {start: np.eye(3)}, [start]
        for here in waiting:
            for there in sorted(links[here].keys() - poses.keys()):
                poses[there] = poses[here] @ links[here][there]
                waiting.append(there)
        done |= poses.keys()
        outlines = {key: _moved(_CORNERS * (frames[key].width, frames[key].height), poses[key]) for key in poses}
        values = {"bridge": frames[start].bridge, "photos": len(poses), "adjusted": 0, "settled": False}
        if scaled := [frames[key] for key in poses if frames[key].mm_per_px]:
            best = min(scaled, key=lambda frame: frame.scale_error or 0)
            zoom = np.sqrt(
                abs(np.linalg.det(poses[best.id] / (poses[best.id][2] @ [best.width / 2, best.height / 2, 1])))
            )
            values |= {
                "mm_per_px": float(best.mm_per_px / zoom),
                "scale_source": "match",
                "scale_error": best.scale_error,
            }
        surface_id = op.get_bind().scalar(surfaces.insert().values(values).returning(surfaces.c.id))
        rows = [
            {
                "frame_id": key,
                "surface_id": surface_id,
                "transform": poses[key].astype("<f8").tobytes(),
                "searchable": True,
            }
            | dict(
                zip(("left", "top", "right", "bottom"), np.r_[each.min(axis=0), each.max(axis=0)].tolist(), strict=True)
            )
            for key, each in outlines.items()
        ]
        op.bulk_insert(placements, rows)


def _moved(xy: Any, transform: Any) -> Any:
    projected = xy @ transform[:, :2].T + transform[:, 2]
    return projected[:, :2] / projected[:, 2:]


def _table(name: Any, key: Any, *columns: Any) -> sa.Table:
    return op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def _frame(table: str, name: str = "frame_id") -> sa.Column[Any]:
    return sa.Column(name, _NUMBER, sa.ForeignKey("frames.id", name=f"fk_{table}_{name}"), nullable=False)
