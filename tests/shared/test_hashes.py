"""Each hash against a plain, slow version of its definition."""

import math

import numpy as np
import pytest
import pywt

from spanwatch_shared.signatures.hashes import HASH_NAMES, hashes_as_floats, perceptual_hashes, thumbnail


def halve(pixels):
    side = range(0, len(pixels), 2)
    return np.array([[(int(pixels[y : y + 2, x : x + 2].sum()) + 2) // 4 for x in side] for y in side])


def by_area(pixels, rows, columns):
    fine = pixels.repeat(rows, axis=0).repeat(columns, axis=1)
    return np.array([[fine[64 * y :, 64 * x :][:64, :64].mean() for x in range(columns)] for y in range(rows)])


def by_frequency(pixels, rows, columns):
    spectrum, kept = np.fft.fft2(pixels), np.zeros((rows, columns), complex)
    for u in range(-((rows - 1) // 2), (rows + 1) // 2):
        for v in range(-((columns - 1) // 2), (columns + 1) // 2):
            kept[u, v] = spectrum[u, v]
    return np.fft.ifft2(kept).real * rows * columns / pixels.size


def cosine_terms(small):
    def term(u, v):
        waves = [[math.cos(math.pi * k * (2 * i + 1) / 64) for i in range(32)] for k in (u, v)]
        return sum(small[y, x] * waves[0][y] * waves[1][x] for y in range(32) for x in range(32))

    return np.array([[term(u, v) for v in range(8)] for u in range(8)])


def slow_bits(name, tile):
    pixels = halve(halve(tile))
    shrink, kind = (by_frequency, name[2:]) if name.startswith("z-") else (by_area, name)
    if kind == "ahash":
        small = shrink(pixels, 8, 8)
        return small.round(7) > small.mean().round(7)
    if kind == "dhash":
        small = shrink(pixels, 8, 9).round(7)
        return np.array([[not small[y, x] < small[y, x + 1] for x in range(8)] for y in range(8)])
    small = shrink(pixels, 32, 32)
    if kind == "phash":
        low = cosine_terms(small)
    else:
        low = pywt.dwt2(pywt.dwt2(small, kind[6:], "periodization")[0], kind[6:], "periodization")[0]
    return low.round(7) > np.median(low).round(7)


def some_tiles():
    rng = np.random.default_rng(1)
    noise = rng.integers(0, 256, (256, 256), np.uint8)
    blocks = rng.integers(40, 200, (8, 8)).repeat(32, axis=0).repeat(32, axis=1) + noise // 8
    slope = np.add.outer(np.arange(256) / 3, np.arange(256) / 2) + noise // 16
    return [noise, blocks.astype(np.uint8), slope.astype(np.uint8), np.full((256, 256), 131, np.uint8)]


@pytest.mark.parametrize("name", HASH_NAMES)
def test_hash_equals_its_definition(name):
    tiles = some_tiles()
    fast = perceptual_hashes([thumbnail(tile) for tile in tiles]).reshape(len(tiles), 10, 8)
    for tile, hashes in zip(tiles, fast, strict=True):
        assert np.unpackbits(hashes[HASH_NAMES.index(name)]).tolist() == slow_bits(name, tile).ravel().tolist()


def test_a_hash_is_read_as_one_number_from_its_first_bit():
    hashes = np.zeros((1, 80), np.uint8)
    hashes[0, 0], hashes[0, 8] = 0x80, 0x40
    assert hashes_as_floats(hashes)[0, :3].tolist() == [0.5, 0.25, 0]
