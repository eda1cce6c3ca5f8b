import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.signatures import evidence
from spanwatch_shared.signatures.crack_hash import WHOLE, shipped_hasher
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import Box, Grid, cut_tile, grid_of
from tests.support.photos import jpeg


@given(st.integers(1, 1100), st.integers(1, 1100))
def test_tiles_cover_every_pixel_and_stay_inside(width, height):
    grid, covered = Grid(width, height), np.zeros((height, width), bool)
    for box in grid.boxes:
        assert covered[box.slices].shape == (min(256, height), min(256, width))
        covered[box.slices] = True
    assert covered.all()
    assert len(set(grid.boxes)) == len(grid)


def test_a_signature_depends_on_its_own_tile_alone():
    gray = decode("", jpeg()).gray
    together = sign(gray, shipped_hasher())
    alone = [sign(cut_tile(gray, box), shipped_hasher())[0] for box in grid_of(gray).boxes]
    assert together.shape == (12, 112)
    assert np.array_equal(together, alone)


@pytest.mark.parametrize("brightness", [0.5, 1, 1.3])
def test_crack_hash_tells_a_crack_from_plain_concrete_in_any_light(brightness):
    cracked, plain = ((decode("", jpeg(3, n, 256, 256)).gray * brightness).astype(np.uint8) for n in (1, 0))
    with_crack, without = shipped_hasher()([cracked, plain])[:, WHOLE]
    assert with_crack > 128 > without


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 4001), (227, 227)])
def test_overview_of_pure_noise_fits_its_limit(shape):
    overview = evidence.encode_overview(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert len(overview) <= evidence.MAX_OVERVIEW_BYTES
    assert max(evidence.decode_overview(overview).shape) <= evidence.OVERVIEW_PX


def test_evidence_of_the_harshest_tile_fits_its_limit():
    harsh = np.random.default_rng(0).integers(0, 2, (256, 256), np.uint8) * 255
    assert len(evidence.encode_evidence(harsh, Box(0, 0, 256, 256))) <= evidence.MAX_EVIDENCE_BYTES


@pytest.mark.parametrize("content", [b"", b"junk", jpeg(), jpeg(0, 1, 256, 256)[:3000], jpeg(0, 1, 100, 256)], ids=len)
def test_evidence_that_is_not_one_whole_tile_is_refused(content):
    with pytest.raises(UnreadableError):
        evidence.decode_evidence(content)
