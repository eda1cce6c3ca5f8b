"""Sign photos on one processor, and compare the decisions on another. arm.sh runs both halves."""

import platform
import sys
from pathlib import Path

import numpy as np

from spanwatch_cloud.vision.model import shipped_model
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import grid_of


def decisions(gray, signatures):
    """For each tile: whether it is suspect, and whether it is cracked."""
    model, grid = shipped_model(), grid_of(gray)
    screened = model.screen(signatures, grid)
    evidence = {tile: encode_evidence(gray, grid.boxes[tile]) for tile in model.suspects(screened)}
    scores = model.verify(signatures, grid, screened, evidence)
    return np.column_stack([screened >= model.calibration.suspect_at, scores >= model.calibration.cracked_at])


def main(task, file, *paths):
    photos = map(read_photo, find_photos(map(Path, paths)))
    if task == "sign":
        signatures = {photo.sha256.hex(): sign(photo.gray, shipped_hasher()) for photo in photos}
        np.savez(file, machine=platform.machine(), **signatures)
        return
    theirs, same = np.load(file), []
    for photo in photos:
        here, there = sign(photo.gray, shipped_hasher()), theirs[photo.sha256.hex()]
        agree = decisions(photo.gray, here) == decisions(photo.gray, there)
        same.append(np.column_stack([(here == there).all(axis=1), agree]))
    identical, suspect, cracked = (same := np.vstack(same)).mean(axis=0)
    print(f"{len(same)} tiles, {theirs['machine']} against {platform.machine()}: identical signatures {identical:.2%},")
    print(f"same request for pixels {suspect:.2%}, same decision {cracked:.2%}")
    sys.exit(int(cracked < 0.999))


if __name__ == "__main__":
    main(*sys.argv[1:])
