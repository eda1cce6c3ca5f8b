"""Drawn photos, and the messages that a device makes of them."""

from functools import cache

from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Evidence
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.evidence import encode_evidence


@cache
def jpeg(seed=0, cracks=1, width=900, height=700):
    return as_jpeg(draw_concrete(seed, width, height, cracks))


def write_photos(folder, seeds, cracks=1):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / f"p{seed}.jpg").write_bytes(jpeg(seed, cracks))
    return folder


def frame(seed=0, cracks=1, bridge="B1", **options):
    return describe(decode(f"p{seed}.jpg", jpeg(seed, cracks)), shipped_hasher(), Caption(bridge, **options))


def evidence(message, tiles, seed=0):
    gray = decode("", jpeg(seed, 1)).gray
    return Evidence(key=message.key, tiles={tile: encode_evidence(gray, message.grid.boxes[tile]) for tile in tiles})
