"""Fine-tune ResNet-18 on the crack hash's own photos and samples, until its validation score levels off.

    python -m tests.benchmarks.resnet DATA OUT.npz

Writes its score for each tile of sdnet/test, which the accuracy benchmark compares with ours.
Needs the `train` extra, huggingface_hub and safetensors.
"""

import copy
import itertools
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from spanwatch_cloud.training.labelled import find_labellings, read_labelled, select
from spanwatch_cloud.training.samples import make_sample
from spanwatch_cloud.training.tile_set import split_tiles
from spanwatch_shared.signatures.crack_hash import contrast
from tests.benchmarks.peers import ResNet18

BATCH, STEPS_PER_ROUND = 16, 600
LEAST_GAIN, PATIENCE = 0.002, 2


def run(network, tiles):
    batch = torch.from_numpy(np.stack([contrast(tile) for tile in tiles])[..., None]).permute(0, 3, 1, 2)
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        return network(batch).float()


@torch.no_grad()
def score(network, tiles):
    network.eval()
    return torch.cat([run(network, tiles[start : start + BATCH]) for start in range(0, len(tiles), BATCH)]).numpy()


def fine_tune(fitted, held_out):
    """A round that gains nothing cuts the learning rate; two in a row end the run. The best round is kept."""
    rng = np.random.default_rng(0)
    network = ResNet18().pretrained().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 6e-4, weight_decay=0.02, fused=True)
    weights, uncracked = fitted.balance(), np.flatnonzero(~fitted.cracked)
    sdnet = np.flatnonzero(held_out.collections == 0)
    best, best_auc, stale = None, 0, 0
    for rounds in itertools.count(1):
        network.train()
        for chosen in rng.choice(len(weights), (STEPS_PER_ROUND, BATCH), p=weights / weights.sum()):
            batch = [
                make_sample(rng, fitted.tiles[i], fitted.cracked[i], fitted.tiles[rng.choice(uncracked)])
                for i in chosen
            ]
            labels = torch.tensor([float(sample.cracked) for sample in batch])
            optimizer.zero_grad()
            logits = run(network, [sample.tile for sample in batch])
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimizer.step()
        auc = roc_auc_score(held_out.cracked[sdnet], score(network, [held_out.tiles[i] for i in sdnet]))
        print(f"{rounds * STEPS_PER_ROUND * BATCH} samples: validation AUC {auc:.4f}", flush=True)
        stale = 0 if auc > best_auc + LEAST_GAIN else stale + 1
        if auc > best_auc:
            best, best_auc = copy.deepcopy(network), auc
        if stale == PATIENCE:
            return best
        optimizer.param_groups[0]["lr"] *= 0.3 if stale else 0.8
    raise AssertionError


def main(data, out):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    train = find_labellings([data / "sdnet/train", data / "metu"], [], [data / "scenes/train"], sys.exit)
    network = fine_tune(*split_tiles(read_labelled(select(train, [], ["metu/*[05].jpg"]), sys.exit, "train")))
    test = read_labelled(find_labellings([data / "sdnet/test"], [], [], sys.exit), sys.exit, "test")
    np.savez(out, **{each.photo.name: score(network, each.tiles) for each in test})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
