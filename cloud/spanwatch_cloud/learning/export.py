"""Export scikit-learn models to ONNX, and refuse any that then answers differently."""

import warnings
from typing import Any

import numpy as np
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from spanwatch_shared.arrays import Array
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.inference import open_session

_OPSETS = {"": 17, "ai.onnx.ml": 3}


def export_screen(forest: RandomForestClassifier, rows: Array) -> bytes:
    return _export("screen", forest, {id(forest): {"zipmap": False}}, rows, forest.predict_proba(rows)[:, 1], 1e-4)


def export_verifier(pipeline: Pipeline, rows: Array) -> bytes:
    # Without `cdist`, the kernel is exported as a loop that is 16 times slower.
    options = {KernelPCA: {"optim": "cdist"}, id(pipeline[-1]): {"zipmap": False, "raw_scores": True}}
    return _export("verifier", pipeline, options, rows, pipeline.decision_function(rows), 5e-3)


def export_svm(svm: SVC, rows: Array) -> bytes:
    options = {id(svm): {"zipmap": False, "raw_scores": True}}
    return _export("verifier", svm, options, rows, svm.decision_function(rows), 5e-3)


def _export(name: str, fitted: Any, options: dict[Any, Any], rows: Array, expected: Array, tolerance: float) -> bytes:
    inputs = [("features", FloatTensorType([None, rows.shape[1]]))]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # skl2onnx reads deprecated attributes
        graph = convert_sklearn(fitted, name, inputs, options=options, target_opset=_OPSETS)
    graph.opset_import.sort(key=lambda opset: opset.domain)  # their order differs from run to run
    model = bytes(graph.SerializeToString())
    difference = np.abs(open_session(model).run(["probabilities"], {"features": rows})[0][:, 1] - expected).max()
    if not difference <= tolerance:  # NaN fails too
        raise SpanwatchError(f"the exported {name} differs from scikit-learn's by {difference:.2g}; it was not saved")
    return model
