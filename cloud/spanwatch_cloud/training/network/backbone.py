"""Export the first layers of DINOv2-small (Oquab et al., 2023; Apache-2.0), with weights of 8 bits."""

import warnings
from pathlib import Path

import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from spanwatch_cloud.vision.areas.features import PATCH_PX

_LAYERS_READ = (6, 10)
_WIDTH, _HEADS = 384, 6
_POSITIONS_A_SIDE = 24


class _Backbone(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.weights, positions = weights, weights["embeddings.position_embeddings"]
        self.first = weights["embeddings.cls_token"] + positions[:, :1]
        square = positions[0, 1:].T.unflatten(1, (round((positions.shape[1] - 1) ** 0.5), -1))[None]
        self.positions = functional.interpolate(square, size=_POSITIONS_A_SIDE, mode="bicubic")

    def forward(self, pixels: Tensor) -> Tensor:
        patches = functional.conv2d(pixels, *self._pair("embeddings.patch_embeddings.projection"), stride=PATCH_PX)
        patches = patches + functional.interpolate(self.positions, size=patches.shape[2:], mode="bilinear")
        tokens, read = torch.cat([self.first, patches.flatten(2).transpose(1, 2)], dim=1), []
        for number in range(max(_LAYERS_READ)):
            tokens = self._layer(tokens, f"encoder.layer.{number}")
            if number + 1 in _LAYERS_READ:
                read.append(self._normed(tokens[0, 1:], "layernorm"))
        return torch.cat(read, dim=1)

    def _layer(self, tokens: Tensor, name: str) -> Tensor:
        normed = self._normed(tokens, f"{name}.norm1")
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}")
            .reshape(1, -1, _HEADS, _WIDTH // _HEADS)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attention = (query * (_WIDTH // _HEADS) ** -0.5 @ key.transpose(2, 3)).softmax(dim=-1)
        heard = self._linear(
            (attention @ value).transpose(1, 2).reshape(1, -1, _WIDTH), f"{name}.attention.output.dense"
        )
        tokens = tokens + heard * self.weights[f"{name}.layer_scale1.lambda1"]
        hidden = functional.gelu(self._linear(self._normed(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return tokens + self._linear(hidden, f"{name}.mlp.fc2") * self.weights[f"{name}.layer_scale2.lambda1"]

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return functional.linear(tokens, *self._pair(name))

    def _normed(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, (_WIDTH,), *self._pair(name), eps=1e-6)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def export_backbone(work: Path, out: Path) -> None:
    """Download the weights, and write the ONNX file."""
    network = _Backbone(load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors")))
    exported, folded, example = work / "backbone.onnx", work / "backbone-folded.onnx", torch.zeros(1, 3, 252, 336)
    axes = {"pixels": {2: "height", 3: "width"}, "features": {0: "patches"}}
    names = {"input_names": ["pixels"], "output_names": ["features"], "dynamic_axes": axes}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (example,), exported, **names, opset_version=20, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    onnxruntime.InferenceSession(exported, options)
    # With 7 bits, sums do not overflow on processors that lack VNNI.
    quantize_dynamic(folded, out, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
