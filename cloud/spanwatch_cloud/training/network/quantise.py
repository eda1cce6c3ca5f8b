"""Make the network's inner layers int8, which more than halves their time."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.crack_hash import contrast


class _Tiles(CalibrationDataReader):
    def __init__(self, tiles: Sequence[Gray]) -> None:
        self._inputs = ({"tiles": contrast(tile)[None, None]} for tile in tiles)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantise(network: bytes, typical: Sequence[Gray], fitted_on: Iterable[bytes]) -> bytes:
    """Quantise a network to the ranges of `typical` tiles. The file lists the photos that it was fitted on."""
    with tempfile.TemporaryDirectory() as scratch:
        floats, integers = Path(scratch, "floats.onnx"), Path(scratch, "integers.onnx")
        quant_pre_process(onnx.load_from_string(network), floats, skip_symbolic_shape=True)
        first, *_, last = (node.name for node in onnx.load(floats).graph.node if node.op_type == "Conv")
        quantize_static(
            floats,
            integers,
            _Tiles(typical),
            op_types_to_quantize=["Conv", "Relu", "Add"],
            nodes_to_exclude=[first, last],  # a hairline is fainter than one step of an int8 input
            per_channel=True,
            activation_type=QuantType.QUInt8,
            reduce_range=True,  # without it, sums overflow on x86 processors that lack VNNI
        )
        model = onnx.load(integers)
    onnx.helper.set_model_props(model, {"fitted_on": " ".join(sorted(sha256.hex()[:12] for sha256 in fitted_on))})
    return bytes(model.SerializeToString())
