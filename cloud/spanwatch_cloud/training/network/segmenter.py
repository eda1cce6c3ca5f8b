"""Fit the tracer's segmenter.

python -m spanwatch_cloud.training.network.segmenter DATA/sdnet/train segmenter.onnx
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import trange

from spanwatch_cloud.training.line_samples import Line, TileStock, as_evidence, make_lined, read_stock
from spanwatch_cloud.training.network.layers import conv_block, to_onnx
from spanwatch_cloud.vision.measuring.segmenter import CELL_PX, relief
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.tiles import TILE_PX

_SAMPLES, _STEPS, _BATCH, _CROP_PX = 12_000, 18_000, 12, 160


class Network(nn.Module):
    """The segmenter's CNN. It sees about 200 px around each cell: enough to tell a wandering from a ruled line."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(1, 16, 6, 2, 2), nn.ReLU(inplace=True), conv_block(16, 16, stride=2), conv_block(16, 16)
        )
        self.down = conv_block(16, 32, stride=2)
        self.wide = nn.ModuleList([conv_block(32, 32, dilation=dilation) for dilation in (1, 3, 6)])
        self.up = nn.Sequential(nn.Conv2d(32, 16, 1), nn.Upsample(scale_factor=2))
        self.cells = nn.Sequential(conv_block(16, 16), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(pictures)
        coarse = self.down(fine)
        for layer in self.wide:
            coarse = coarse + layer(coarse)
        return self.cells(fine + self.up(coarse)) - 3


def _band(lines: list[Line], more_px: float) -> Array:
    canvas = np.zeros((TILE_PX, TILE_PX), np.uint8)
    for line in lines:
        thickness = round(max(line.width_px, 2) + more_px)
        cv2.polylines(canvas, [np.rint(8 * line.xy).astype(np.int32)], False, 255, thickness, shift=3)
    return cv2.resize(canvas, (TILE_PX // CELL_PX,) * 2, interpolation=cv2.INTER_AREA) / 255


def _sample(rng: Generator, stock: TileStock) -> tuple[Array, Array]:
    """The input, and each cell's truth and weight. The verge of a line counts for little, and formwork for much."""
    gray, lines, whole, boards = make_lined(rng, stock)
    truth = _band(lines, 1)
    assert boards is not None
    marked = cv2.resize((25 * (1 - boards)).clip(0, 1), truth.shape, interpolation=cv2.INTER_AREA)
    verge = _band(lines, 5)
    weight = np.maximum(2 * truth, 0.3 * verge + (1 - verge) * ((1 if whole else 0.5) + 3 * marked))
    return relief(as_evidence(gray)).astype(np.float16), np.stack([truth, weight]).astype(np.float16)


def _crop(rng: Generator, picture: Array, marks: Array) -> tuple[Array, Array]:
    x, y = rng.integers((TILE_PX - _CROP_PX) // CELL_PX + 1, size=2)
    across, down = rng.choice([-1, 1], 2)
    side = _CROP_PX // CELL_PX
    picture = picture[None, CELL_PX * y :, CELL_PX * x :][:, :_CROP_PX, :_CROP_PX][:, ::down, ::across]
    marks = marks[:, y : y + side, x : x + side][:, ::down, ::across]
    return (picture.mT, marks.mT) if rng.random() < 0.5 else (picture, marks)


def fit_segmenter(folder: Path, out: Path, steps: int = _STEPS) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    stock = read_stock(rng, folder, held_out=False)
    samples = [_sample(rng, stock) for _ in trange(min(_SAMPLES, steps), desc="drawing", mininterval=5)]
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    for _ in trange(steps, desc="fitting", mininterval=5):
        crops = [_crop(rng, *samples[index]) for index in rng.integers(len(samples), size=_BATCH)]
        pictures, marks = (torch.from_numpy(np.stack(each)).float() for each in zip(*crops, strict=True))
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(pictures.contiguous(memory_format=torch.channels_last))
        loss = nn.functional.binary_cross_entropy_with_logits(logits[:, 0].float(), marks[:, 0], marks[:, 1])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    axes = {"relief": {2: "height", 3: "width"}, "log_odds": {2: "rows", 3: "columns"}}
    out.write_bytes(to_onnx(network, 1, axes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=_STEPS)
    fit_segmenter(**vars(parser.parse_args()))
