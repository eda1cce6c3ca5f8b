"""Models that differ from the shipped one in a known way, and a site with a look-alike of its own."""

from dataclasses import replace
from functools import cache

import numpy as np
from msgspec import structs

from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from spanwatch_cloud.vision.model import Model, shipped_model
from tests.support.cracks import draw_known_crack, meander


def use_altered(site, name, **calibration):
    shipped = shipped_model()
    card = structs.replace(shipped.card, calibration=structs.replace(shipped.calibration, **calibration))
    (files := replace(shipped.files, card=card.pack())).write(site.root / name)
    site.run("model", "use", site.root / name)
    return Model(files)


def use_blind(site):
    """It suspects nothing."""
    return use_altered(site, "blind", suspect_at=1.1, cracked_at=1.1)


@cache
def site_photo(seed, kind):
    """One tile. The site's "seams" are wide lines on ribbed panels, which the shipped model takes for cracks."""
    rng, gray = np.random.default_rng(seed), draw_concrete(seed, 256, 256, 0)
    if kind == "seam":
        ribs = np.sin(np.arange(256) / 1.5 + seed)
        gray = np.uint8((gray * (1 + 0.1 * ribs * ribs[:, None])).clip(0, 255))
    path = meander(rng, (128, 128), rng.uniform(0, 180), 330, wander=0.6)
    return as_jpeg(draw_known_crack(gray, path, *((6, 0.6) if kind == "seam" else (2.5, 0.5))))


def write_site_photos(folder, seeds):
    folder.mkdir()
    for seed in seeds:
        (folder / f"{(kind := ('crack', 'seam')[seed % 2])}-{seed}.jpg").write_bytes(site_photo(seed, kind))
    return folder


def review_all(site, findings, crack="crack", seam="not-crack"):
    for name, kind in (("crack", crack), ("seam", seam)):
        site.run("verdict", kind, *(each["id"] for each in findings if each["photos"][0].startswith(name)))
