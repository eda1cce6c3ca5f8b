"""How many good photos are refused, and how many spoilt ones. `python -m tests.benchmarks.quality DATA [train]`."""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.pictures.quality import assess_quality
from tests.support.spoil import SPOILERS, as_saved


def report(name, grays):
    results = [assess_quality(gray) for gray in grays]
    reasons = Counter(result.unusable for result in results if result.unusable)
    tiles = np.concatenate([result.skipped for result in results])
    skipped = f"{(tiles > 0).mean():.1%}" if len(tiles) else "-"
    print(
        f"{name:<30} refused {reasons.total():>4} of {len(results):<5} tiles left out of the rest: {skipped:<6}", end=""
    )
    print(dict(reasons), flush=True)


def grays(paths):
    return (read_photo(path).gray for path in paths)


def main(data, part="test"):
    cv2.setNumThreads(1)
    photos, crops = find_photos([data / "sdnet" / part]), find_photos([data / "metu"])
    report(f"sdnet/{part}", grays(photos))
    report("metu", grays(path for path in crops if (path.stem[-1] in "05") == (part == "test")))
    if part == "test":
        report("uav75", grays(find_photos([data / "uav75/images"])))
    middles = [gray[1024:2304, 1536:3072].astype(np.float32) for gray in grays(photos[:: 1 if part == "test" else 3])]
    for name, spoil in SPOILERS.items():
        report(name, (as_saved(spoil(middle)) for middle in middles))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
