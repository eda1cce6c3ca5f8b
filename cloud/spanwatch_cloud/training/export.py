"""Export scikit-learn models to ONNX, and refuse any that then answers differently."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from spanwatch_cloud.training.onnx_graph import to_onnx
from spanwatch_shared.arrays import Array
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.inference import open_session


def export_screen(forest: RandomForestClassifier, rows: Array) -> bytes:
    return _export("screen", forest, rows, forest.predict_proba(rows)[:, 1], 1e-4)


def export_verifier(verifier: Pipeline | SVC, rows: Array) -> bytes:
    """Export a whole verifier, or its SVM alone."""
    return _export("verifier", verifier, rows, verifier.decision_function(rows), 5e-3)


def _export(name: str, fitted: Any, rows: Array, expected: Array, tolerance: float) -> bytes:
    model = to_onnx(name, fitted, rows.shape[1])
    difference = np.abs(open_session(model).run(["probabilities"], {"features": rows})[0][:, 1] - expected).max()
    if not difference <= tolerance:  # NaN fails too
        raise SpanwatchError(f"the exported {name} differs from scikit-learn's by {difference:.2g}; it was not saved")
    return model
