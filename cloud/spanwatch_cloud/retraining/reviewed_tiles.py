"""Write the reviewed tiles as a data set that `train` reads."""

from collections import Counter
from pathlib import Path

from spanwatch_cloud.retraining.reviewed import TileVerdict, reviewed_frames
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.tables import EvidenceRow, FrameRow
from spanwatch_cloud.training.base_set import exported_name
from spanwatch_shared.errors import SpanwatchError

_SURE_FROM = 0.75


def export_tiles(store: Store, out: Path) -> Counter[str]:
    """Write reviewed tiles' evidence unchanged, named by photo and tile. Returns how many each folder got."""
    if out.exists() and any(out.iterdir()):
        raise SpanwatchError(f"{out} is not empty: tiles from before might belie later verdicts")
    with store.reading() as session:
        frames = reviewed_frames(session)
    if not frames:
        raise SpanwatchError("no finding or tile has a verdict yet")
    for name in (written := Counter(cracked=0, uncracked=0)):
        (out / name).mkdir(parents=True)
    for frame in frames:
        with store.reading() as session:
            held = evidence_of(session, session.get_one(FrameRow, frame.id))
        for verdict in frame.verdicts:
            for evidence in _labelled_by(verdict, held):
                name = "cracked" if verdict.cracked else "uncracked"
                path = out / name / exported_name(frame.sha256, evidence.tile)
                written[name] += not path.exists()
                path.write_bytes(evidence.jpeg)
    return written


def _labelled_by(verdict: TileVerdict, held: list[EvidenceRow]) -> list[EvidenceRow]:
    """`held` is surest first. A crack need not be in all of its finding's tiles, so the doubtful ones are left out."""
    own = [each for each in held if each.tile in verdict.tiles]
    return own[:1] + [each for each in own[1:] if not verdict.cracked or each.score >= _SURE_FROM]
