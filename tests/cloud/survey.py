"""Small photos of known cracks on one long wall, and their way into a site."""

import csv
import hashlib
import io
from functools import cache

import numpy as np
from msgspec.structs import replace

from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Evidence
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.evidence import encode_evidence
from tests.support.cracks import draw_known_crack, meander
from tests.support.spoil import noisy
from tests.support.visits import day

WIDTH, HEIGHT = 768, 512
LONG_PX = 1000
PATHS = {
    "short": meander(np.random.default_rng(1), (190, 290), 90, 380, wander=0.6),
    "other": meander(np.random.default_rng(2), (660, 290), 90, 380, wander=0.6),
    "long": meander(np.random.default_rng(3), (600, 160), 0, LONG_PX, wander=0.6),
}
PATHS |= {"near half": PATHS["long"][:100], "far half": PATHS["long"][150:]}
SCALED = ("--mm-per-px", 0.1, "--material", "reinforced")
"""A crack of 5 px is then in state 2."""


@cache
def wall(concrete, cracks, width_px):
    gray = draw_concrete(concrete, 1200, 580, 0)
    for name in cracks:
        gray = draw_known_crack(gray, PATHS[name], width_px)
    return gray


@cache
def photo(visit, cracks=("short",), width_px=5, left=0, concrete=0, position=None, spoil=None):
    """A JPEG. Each visit has its own shift, light and noise."""
    rng = np.random.default_rng([visit, left])
    x, y = np.add(rng.integers(0, 30, 2), (left, 15))
    gray = wall(concrete, cracks, width_px)[y : y + HEIGHT, x : x + WIDTH] * np.float32(rng.uniform(0.8, 1.1))
    gray = noisy(spoil(gray) if spoil else gray, 1.5, rng.integers(2**32))
    return as_jpeg(np.uint8(gray.clip(0, 255)), day(visit), position)


def name_of(jpeg):
    return f"{hashlib.sha256(jpeg).hexdigest()[:8]}.jpg"


def add(site, *jpegs, options=SCALED, bridge="B1"):
    """Imports them in this order, and returns the export."""
    paths = [site.root / name_of(jpeg) for jpeg in jpegs]
    for path, jpeg in zip(paths, jpegs, strict=True):
        path.write_bytes(jpeg)
    if paths:
        site.run("import", *paths, "--bridge", bridge, *options)
    return site.findings()


def frame_of(jpeg, **caption):
    return describe(decode(name_of(jpeg), jpeg), shipped_hasher(), Caption("B1", mm_per_px=0.1, **caption))


def stream(send, jpeg, device="drone", pixels=True, **caption):
    """As a device does, which may have lost the pixels."""
    frame, gray = replace(frame_of(jpeg, **caption), clock_checked=True), decode("", jpeg).gray
    receipt = send(frame, device)
    while receipt.kind == "wanted":
        tiles = {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in receipt.tiles[:16]}
        answer = Evidence(key=frame.key, tiles=tiles) if pixels else Evidence(key=frame.key, gone=receipt.tiles)
        receipt = send(answer, device)
    assert receipt.kind == "complete", receipt
    return frame


def table(site):
    return list(csv.DictReader(io.StringIO(site.run("export", "--format", "csv").stdout)))


def alerts(site):
    """Their kinds, oldest first."""
    return [each["kind"] for each in reversed(site.json("alert", "list", "--all", "--json"))]
