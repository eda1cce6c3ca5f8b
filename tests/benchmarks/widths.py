"""Every figure of docs/measuring.md. All pixels go through the evidence JPEG.

python -m tests.benchmarks.widths DATA [--split train] [--parts drawn thin stretch visits lines uav photos bounds]
"""

import argparse
import csv
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from spanwatch_cloud.training.line_samples import make_lined, read_stock
from spanwatch_cloud.vision.measuring.measures import measure
from spanwatch_cloud.vision.measuring.trace import trace_runs
from spanwatch_cloud.vision.measuring.valleys import remembered
from spanwatch_cloud.vision.model import shipped_model
from spanwatch_cloud.vision.scan import scan
from spanwatch_shared.signatures.tiles import Grid
from tests.support.cracks import cover_of, draw_known_crack, evidence_of, length_of, meander, trace_whole

SIDE_PX = 512


def sound_patches(folder, count=96):
    """Frames of 2 × 2 tiles that are labelled uncracked, from at most 24 photos."""
    sound = defaultdict(set)
    with (folder / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            if row["cracked"] == "0":
                sound[row["photo"]].add((int(row["x"]), int(row["y"])))
    rng, patches = np.random.default_rng(0), []
    names = sorted(sound)[:: -(-len(sound) // 24)]
    for name in names:
        gray, tiles = cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE), sound[name]
        corners = sorted((x, y) for x, y in tiles if {(x + 256, y), (x, y + 256), (x + 256, y + 256)} <= tiles)
        patches += [gray[y:, x:][:SIDE_PX, :SIDE_PX].copy() for x, y in rng.choice(corners, count // len(names))]
    # The black void beside a slab is labelled uncracked too, but nothing drawn on it can be seen.
    return [patch for patch in patches if np.quantile(patch, 0.25) > 30]


def polyline_cover(path, width_px):
    """As most people would draw it. OpenCV rounds the thickness, so the true width is up to 0.2 px more."""
    canvas = np.zeros((8 * SIDE_PX,) * 2, np.uint8)
    cv2.polylines(canvas, [np.rint(8 * path + 3.5).astype(np.int32)], False, 255, round(8 * width_px))
    return cv2.resize(canvas, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def random_path(rng):
    """Straight, bent or meandering, and wholly inside the frame."""
    while True:
        path = meander(rng, rng.uniform(200, 312, 2), rng.uniform(0, 180), rng.uniform(250, 450), rng.choice(3) / 5)
        if path.min() > 25 and path.max() < SIDE_PX - 25:
            return path


def photographed(rng, patch, cover):
    """In one of several styles, with a contrast of 30 to 90%, a blur of 0 to 1.5 px, noise and a camera's JPEG."""
    contrast, blur_px = rng.uniform(0.3, 0.9), rng.uniform(0.01, 1.5)
    blur_all = rng.random() < 0.5
    cover = cover if blur_all else cv2.GaussianBlur(cover, (0, 0), blur_px)
    inside = (1 - contrast) * (patch if rng.random() < 0.5 else patch.mean())
    picture = (patch + cover * (inside - patch)).astype(np.float32)
    picture = cv2.GaussianBlur(picture, (0, 0), blur_px) if blur_all else picture
    picture += rng.uniform(0, 5) * rng.standard_normal(picture.shape, np.float32)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 96))]
    return cv2.imdecode(cv2.imencode(".jpg", picture.round().clip(0, 255).astype(np.uint8), quality)[1], 0)


def even_cracks(patches, low_px, high_px, count):
    """The true width, the true length and the measures of each."""
    rng = np.random.default_rng(round(10 * low_px))
    for _ in range(count):
        width_px, path = rng.uniform(low_px, high_px), random_path(rng)
        cover = polyline_cover(path, width_px) if rng.random() < 0.5 else cover_of((SIDE_PX,) * 2, path, width_px)
        yield width_px, length_of(path), measure(trace_whole(photographed(rng, rng.choice(patches), cover)))


def show_widths(title, pairs):
    """A crack without measures counts as wrong. A range without a best figure is scored by its middle."""
    truths = np.array([truth for truth, _ in pairs])
    found = np.array([(np.inf,) * 3 if width is None else width for _, width in pairs], float)
    low, best, high = found.T
    errors = np.where(np.isnan(best), (low + high) / 2, best) - truths
    print(
        f"  {title}: median error {np.median(np.abs(errors)):.2f} px, bias {np.median(errors):+.2f} px, "
        f"within 0.5 px or 10% {np.mean(np.abs(errors) <= np.maximum(0.5, truths / 10)):.0%}, "
        f"interval holds {np.mean((low <= truths) & (truths <= high)):.0%} "
        f"and spans {np.median(high[low < np.inf] - low[low < np.inf]):.2f} px, range only {np.isnan(best).mean():.0%}",
        flush=True,
    )


def show_cracks(title, cases):
    lengths = np.array([each.length_px / length - 1 if each else -1 for _, length, each in cases])
    print(
        f"{title}, {len(cases)} cracks, {sum(each is None for *_, each in cases)} not measured: median length error "
        f"{np.median(np.abs(lengths)):.1%}, within 10% {np.mean(np.abs(lengths) <= 0.1):.0%}"
    )
    for name in ("typical", "greatest"):
        show_widths(name, [(truth, each and getattr(each, name)) for truth, _, each in cases])


def drawn(options):
    every = []
    for low_px, high_px in ((2, 3), (3, 5), (5, 10), (10, 20), (20, 30)):
        cases = list(even_cracks(options.patches, low_px, high_px, 100))
        show_cracks(f"{low_px} to {high_px} px", cases)
        every += cases
    show_cracks("2 to 30 px", every)


def thin(options):
    for low_px, high_px in ((0.5, 1), (1, 1.7), (1.7, 2)):
        show_cracks(f"{low_px} to {high_px} px", list(even_cracks(options.patches, low_px, high_px, 80)))


def stretch(options):
    rng, widened, pitted = np.random.default_rng(1), [], []
    for _ in range(100):
        width_px, path, patch = 2 * 7.5 ** rng.random(), random_path(rng), rng.choice(options.patches)
        cover = cover_of(patch.shape, path, width_px)
        wide_px, start = width_px * rng.uniform(1.3, 2), rng.integers(5, len(path) - 30)
        wide = cover_of(patch.shape, path[start : start + rng.integers(16, 26)], wide_px)
        pit = cover_of(patch.shape, path[[start + 8] * 2], width_px + rng.uniform(6, 16))
        for pairs, truth, extra in ((widened, wide_px, wide), (pitted, width_px, pit)):
            found = measure(trace_whole(photographed(rng, patch, np.maximum(cover, extra))))
            pairs.append((truth, found and found.greatest))
    print("the greatest width of 100 cracks of 2 to 15 px")
    show_widths("with a stretch of 60 to 100 px that is 1.3 to 2 times as wide", widened)
    show_widths("with a pit 6 to 16 px wider than the crack", pitted)


def revisited(rng, gray):
    """Shifted, turned by up to 5°, zoomed by up to 10%, and in other light. Also the affine map and the zoom."""
    zoom = rng.uniform(0.9, 1.1)
    move = cv2.getRotationMatrix2D((256, 256), rng.uniform(-5, 5), zoom)
    move[:, 2] += 128 + rng.uniform(-40, 40, 2)
    gray = cv2.warpAffine(gray, move, (768, 768), flags=cv2.INTER_CUBIC, borderValue=float(np.median(gray)))
    return cv2.convertScaleAbs((gray / 255) ** rng.uniform(0.75, 1.33), alpha=255 * rng.uniform(0.6, 1.1)), move, zoom


def show_visits(title, rng, pictures):
    changes, apart = [], []
    for first in pictures:
        second, move, zoom = revisited(rng, first)
        traces = trace_whole(first), trace_whole(second)
        before, after = (measure(trace) for trace in traces)
        if not (before and after):
            changes.append((np.inf,) * 3)
            continue
        was, now = (each.greatest.best or np.mean(each.greatest[::2]) for each in (before, after))
        tips = traces[0].lines[0][[0, -1], :2] @ move[:, :2].T + move[:, 2]
        tip_px = KDTree(np.vstack([line[[0, -1], :2] for line in traces[1].lines])).query(tips)[0].max()
        changes.append((now / zoom - was, after.length_px / zoom - before.length_px, tip_px))
        apart.append(
            after.greatest.low > zoom * before.greatest.high or after.greatest.high < zoom * before.greatest.low
        )
    print(f"two visits to {len(changes)} {title}: {len(apart)} measured twice, {sum(apart)} with intervals apart")
    names = ("greatest width", "length", "the worse tip of the longest line")
    for name, values in zip(names, np.abs(changes).T, strict=True):
        median, most = np.quantile(values, [0.5, 0.9], method="higher")
        print(f"  change of {name}: median {median:.2f} px, nine in ten under {most:.2f} px")


def visits(options):
    def drawn_crack():
        look = 2 * 5 ** rng.random(), rng.uniform(0.4, 0.8), rng.uniform(0.5, 1.2)
        return draw_known_crack(rng.choice(options.patches), meander(rng, (256, 256), rng.uniform(0, 180), 320), *look)

    def real_cracks():
        for gray in some_photos(options.folder):
            result = scan(gray, shipped_model(), trace=False)
            cracked = np.flatnonzero(result.cracked)
            for tile in rng.choice(cracked, min(len(cracked), 4), replace=False):
                x, y = np.clip(np.array(result.grid.boxes[tile][:2]) - 128, 0, np.array(gray.shape[::-1]) - SIDE_PX)
                yield gray[y:, x:][:SIDE_PX, :SIDE_PX]

    rng = np.random.default_rng(2)
    show_visits("drawn cracks", rng, (drawn_crack() for _ in range(100)))
    show_visits("real cracks", rng, real_cracks())


def some_photos(folder):
    paths = sorted(folder.glob("*.jpg"))
    return (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[:: -(-len(paths) // 24)])


def served(gray):
    """As the server does it: the traces, the suspects, and the arguments of the last call."""
    model = shipped_model()
    result = scan(gray, model, trace=False)
    suspects, runs = model.suspects(result.screened), [each.tiles for each in result.sightings]
    pixels = evidence_of(gray, suspects)
    traced, wanted = trace_runs(result.grid, pixels, runs)
    if wanted:
        pixels |= evidence_of(gray, wanted)
        traced, _ = trace_runs(result.grid, pixels, runs)
    return traced, suspects, (result.grid, pixels, runs)


def pixels_of(polylines, shape):
    points = [np.rint(line[:, :2]).astype(np.int32) for line in polylines]
    return np.argwhere(cv2.polylines(np.zeros(shape, np.uint8), points, False, 1))


def matches(ours, theirs):
    """For precision and for recall: the pixels within 4 px of the other side's, and all."""
    return [
        (np.sum(KDTree(those).query(these)[0] <= 4), len(these)) for these, those in ((ours, theirs), (theirs, ours))
    ]


def show_matches(title, counts):
    precision, recall = counts[:, 0] / counts[:, 1]
    print(f"{title}: precision {precision:.3f}, recall {recall:.3f}, F1 {2 / (1 / precision + 1 / recall):.3f}")


def lines(options):
    """The validation set for constants of the tracer: training photos that its segmenter was not fitted on."""
    rng, counts = np.random.default_rng(4), np.zeros((2, 2, 2))
    stock = read_stock(rng, options.data / "sdnet/train", held_out=True, per_photo=20)
    for _ in range(160):
        gray, known, whole, _ = make_lined(rng, stock, SIDE_PX)
        ours = pixels_of([line for each in served(gray)[0] for line in each.trace.lines], gray.shape)
        counts[int(whole)] += matches(ours, pixels_of([line.xy for line in known], gray.shape))
    show_matches("faded real cracks among drawn look-alikes", counts[0])
    show_matches("drawn cracks among drawn look-alikes", counts[1])


def uav(options):
    """Pixels of the traced lines against pixels of the masks' skeletons, pooled over all pictures."""
    counts, on_formwork, in_cracked = np.zeros((2, 2)), 0, 0
    for path in sorted((options.data / "uav75/images").iterdir()):
        mask = cv2.imread(str(next((options.data / "uav75/masks").glob(f"{path.stem}.*"))), cv2.IMREAD_GRAYSCALE)
        traced, _, (grid, _, runs) = served(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        ours = pixels_of([line for each in traced for line in each.trace.lines], mask.shape)
        theirs = np.argwhere(skeletonize(mask == 255))
        counts += matches(ours, theirs)
        stray = ours[KDTree(theirs).query(ours)[0] > 4]
        on_formwork += np.count_nonzero(KDTree(np.argwhere(mask == 204)).query(stray)[0] <= 4)
        cracked = np.zeros(mask.shape, bool)
        for tile in (tile for run in runs for tile in run):
            cracked[grid.boxes[tile].slices] = True
        in_cracked += np.count_nonzero(cracked[*theirs.T])
    show_matches("uav75", counts)
    print(f"  {on_formwork / counts[0, 1]:.0%} of the traced length is on formwork lines, ", end="")
    print(f"and {in_cracked / counts[1, 1]:.0%} of the masks' is in tiles that the detector calls cracked")


def timed(grid, pixels, runs, before=None):
    """`before` is what was held when the frame was first traced."""
    remembered.cache_clear()
    if before:
        trace_runs(grid, before, runs)
    start = time.process_time()
    for each in trace_runs(grid, pixels, runs)[0]:
        measure(each.trace)
    return time.process_time() - start


def photos(options):
    rows = []
    for gray in some_photos(options.folder):
        traced, suspects, (grid, pixels, runs) = served(gray)
        measured = sum(len(each.runs) for each in traced if measure(each.trace))
        seconds = timed(grid, pixels, runs), timed(grid, pixels, runs, {tile: pixels[tile] for tile in suspects})
        rows.append((sum(map(len, runs)), len(pixels), *seconds, len(suspects), len(runs), measured))
    _, held, seconds, _, suspects, runs, measured = np.sum(rows, axis=0)
    print(f"{len(rows)} photos: {held - suspects:.0f} tiles asked for, {held / suspects - 1:.1%} of the suspects")
    print(f"  {measured:.0f} of {runs:.0f} sightings measured, in {1000 * seconds / held:.1f} ms a held tile")
    print(
        "  {} cracked tiles, {} held: {:.2f} s, or {:.2f} s again".format(*min(rows, key=lambda row: abs(row[0] - 50)))
    )
    print("  the slowest: {} cracked tiles, {} held: {:.2f} s".format(*max(rows, key=lambda row: row[2])))


def bounds(_options):
    """Frames in which every tile is held and cracked, and one line of tiles across a frame of 200 MP."""
    rng = np.random.default_rng(3)
    noise = rng.integers(0, 256, (256, 256), np.uint8)
    crazed = np.full((256, 256), 170, np.uint8)
    for angle_deg in range(0, 180, 15):
        crazed = draw_known_crack(crazed, meander(rng, rng.uniform(0, 256, 2), angle_deg, 500), 3)
    cases = {
        f"{side**2} tiles of {name}": (Grid(256 * side, 256 * side), range(side**2), tile)
        for name, tile in (("noise", noise), ("crazing", crazed))
        for side in (8, 16)
    }
    cases["55 tiles of crazing across 200 MP"] = Grid(14080, 14080), range(0, 55**2, 56), crazed
    for name, (grid, tiles, tile) in cases.items():
        arguments = grid, dict.fromkeys(tiles, evidence_of(tile)[0]), [tiles]
        seconds = timed(*arguments)
        tracemalloc.start()
        timed(*arguments)
        print(f"{name}: {seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at the peak", flush=True)
        tracemalloc.stop()


def main():
    parts = {part.__name__: part for part in (drawn, thin, stretch, visits, lines, uav, photos, bounds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test", help="choose constants on train only")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    options.folder = options.data / "sdnet" / options.split
    options.patches = np.array(sound_patches(options.folder))
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
