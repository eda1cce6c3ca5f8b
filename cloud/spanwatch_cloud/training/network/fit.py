"""Fit the crack hash's network."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits, smooth_l1_loss
from tqdm import tqdm

from spanwatch_cloud.training.network.layers import Network, Outputs, export
from spanwatch_cloud.training.network.quantise import quantise
from spanwatch_cloud.training.samples import CELLS, Sample, make_sample
from spanwatch_cloud.training.tile_set import TileSet
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.crack_hash import contrast

log = logging.getLogger(__name__)

_BATCH = 32
_STEPS_PER_CHECKPOINT = 2000
_LEARNING_RATE = 5e-3
# People's labels are wrong now and then: a clean tile is marked cracked more often than a plain crack is missed.
_FALSE_MARKS, _MISSED_MARKS = 0.03, 0.01


def fit_network(fitted: TileSet, held_out: TileSet, samples: int, checkpoint: Path, seed: int = 0) -> bytes:
    """Fit the network, and return its ONNX file. A run that was stopped goes on from `checkpoint`."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the layers are too small to share, and samples are drawn on the same thread
    cv2.setNumThreads(1)
    steps = max(10, samples // _BATCH)
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=0.03)
    # How much each tile still teaches. Both the easy and the hopelessly mislabelled fall to zero.
    difficulty = np.full(len(fitted.tiles), 0.3)
    run = hashlib.sha256(b"".join(sorted(fitted.photos)) + fitted.cracked.tobytes() + b"%d %d" % (steps, seed))
    done = 0
    if checkpoint.exists() and (saved := torch.load(checkpoint, weights_only=True))["run"] == run.hexdigest():
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        difficulty, done = saved["lesson"].numpy(), saved["done"]
    balance, uncracked = fitted.balance(), np.flatnonzero(~fitted.cracked)
    for step in tqdm(range(done, steps), "crack hash", steps, unit="batch", initial=done, mininterval=10):
        rng = np.random.default_rng([seed, step])
        weights = balance * (0.2 + difficulty)
        chosen = rng.choice(len(weights), _BATCH, p=weights / weights.sum())
        batch = [_sample(rng, fitted, uncracked, index) for index in chosen]
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 200, 1, 1.5 * (1 - step / steps))
        outputs = _run(network.train(), [sample.tile for sample in batch])
        outputs.logit.retain_grad()
        optimizer.zero_grad()
        _loss(network, outputs, batch).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        real = np.array([sample.drawn is None for sample in batch])
        difficulty[chosen[real]] = (difficulty[chosen[real]] + _BATCH * outputs.logit.grad.abs().numpy()[real]) / 2
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == steps:
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "done": step + 1}
            torch.save(state | {"lesson": torch.from_numpy(difficulty), "run": run.hexdigest()}, f"{checkpoint}.new")
            Path(f"{checkpoint}.new").replace(checkpoint)
            log.info("%d samples: validation AUC %s", (step + 1) * _BATCH, _validate(network, held_out))
    rng = np.random.default_rng(seed)
    typical = rng.choice(len(balance), 256, p=balance / balance.sum())
    return quantise(export(network), [_sample(rng, fitted, uncracked, index).tile for index in typical], fitted.photos)


def _sample(rng: np.random.Generator, tiles: TileSet, uncracked: Array, index: int) -> Sample:
    return make_sample(rng, tiles.tiles[index], bool(tiles.cracked[index]), tiles.tiles[rng.choice(uncracked)])


def _run(network: Network, tiles: Sequence[Gray]) -> Outputs:
    batch = torch.from_numpy(np.stack([contrast(tile) for tile in tiles])[..., None]).permute(0, 3, 1, 2)
    # bfloat16 is faster only where the processor has it.
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        outputs: Outputs = network(batch)
    return outputs


def _loss(network: Network, outputs: Outputs, batch: Sequence[Sample]) -> Tensor:
    cracked = torch.tensor([float(sample.cracked) for sample in batch])
    drawn = torch.tensor([float(sample.drawn is not None) for sample in batch])
    readout = network.readout(outputs.description)

    def label_loss(logit: Tensor) -> Tensor:
        floor = _FALSE_MARKS * (1 - drawn) + 1e-4
        return binary_cross_entropy(floor + (1 - floor - _MISSED_MARKS) * torch.sigmoid(logit), cracked)

    # Where a real crack lies is unknown, so only its strongest cells must show it.
    strongest = outputs.cells.flatten(1).topk(4).values.mean(dim=1)
    cells, known = (torch.from_numpy(np.stack(maps)) for maps in zip(*map(_cell_targets, batch), strict=True))
    where = binary_cross_entropy_with_logits(outputs.cells, cells, known)
    shape = smooth_l1_loss(readout[:, 1:4], torch.tensor([_shape(sample) for sample in batch]), reduction="none")
    lookalikes = torch.from_numpy(np.stack([sample.lookalikes for sample in batch]))
    return (
        label_loss(outputs.logit)
        + 0.4 * label_loss(strongest)
        + 0.1 * label_loss(readout[:, 0])
        + 4 * where
        + 0.3 * (shape * drawn[:, None]).mean()
        + 0.3 * binary_cross_entropy_with_logits(readout[:, 4:], lookalikes)
    )


def _cell_targets(sample: Sample) -> tuple[Array, Array]:
    """Which cells are cracked, and the weight of each: none beside a drawn crack, or in a real cracked tile."""
    if sample.drawn is None:
        return np.zeros((CELLS, CELLS), np.float32), np.full((CELLS, CELLS), 0.5 * (not sample.cracked), np.float32)
    reach = 3 + 2 * int(sample.drawn.width_px // 24)
    beside = cv2.dilate(sample.drawn.cells, np.ones((reach, reach), np.uint8))
    return sample.drawn.cells, 1 - beside + 2 * sample.drawn.cells


def _shape(sample: Sample) -> list[float]:
    if (crack := sample.drawn) is None:
        return [0.0, 0.0, 0.0]
    return [float(np.log(crack.width_px / 3)), float(np.cos(2 * crack.angle)), float(np.sin(2 * crack.angle))]


def _validate(network: Network, held_out: TileSet) -> str:
    """The AUC of each collection that has both labels."""
    with torch.no_grad():
        parts = [held_out.tiles[start : start + _BATCH] for start in range(0, len(held_out.tiles), _BATCH)]
        logits = torch.cat([_run(network.eval(), part).logit for part in parts]).numpy()
    groups = [held_out.collections == collection for collection in np.unique(held_out.collections)]
    mixed = [group for group in groups if len(set(held_out.cracked[group])) == 2]
    return ", ".join(f"{roc_auc_score(held_out.cracked[group], logits[group]):.3f}" for group in mixed)
