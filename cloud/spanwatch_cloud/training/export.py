"""Write scikit-learn models as ONNX from their public attributes, and refuse any that then answers differently."""

from collections import defaultdict
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from spanwatch_shared.arrays import Array
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.inference import open_session

_ML = "ai.onnx.ml"
_OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid(_ML, 3))
_IR_VERSION = 8  # onnx's own default can be newer than the installed runtime reads


def export_screen(forest: RandomForestClassifier, rows: Array) -> bytes:
    return _export("screen", forest, rows, forest.predict_proba(rows)[:, 1], 1e-4)


def export_verifier(verifier: Pipeline | SVC, rows: Array) -> bytes:
    """Export a whole verifier, or its SVM alone."""
    return _export("verifier", verifier, rows, verifier.decision_function(rows), 5e-3)


def _export(name: str, fitted: Any, rows: Array, expected: Array, tolerance: float) -> bytes:
    model = _to_onnx(name, fitted, rows.shape[1])
    difference = np.abs(open_session(model).run(["probabilities"], {"features": rows})[0][:, 1] - expected).max()
    if not difference <= tolerance:  # NaN fails too
        raise SpanwatchError(f"the exported {name} differs from scikit-learn's by {difference:.2g}; it was not saved")
    return model


def _to_onnx(name: str, fitted: Any, columns: int) -> bytes:
    """Convert a classifier of two classes. Column 1 of `probabilities` is a forest's vote, or an SVM's margin."""
    graph = _Graph()
    graph.nodes.append(helper.make_node("Identity", [_convert(graph, fitted, "features")], ["probabilities"]))
    inputs = [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, columns])]
    outputs = [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, 2])]
    whole = helper.make_graph(graph.nodes, name, inputs, outputs, graph.constants)
    return bytes(helper.make_model(whole, opset_imports=_OPSETS, ir_version=_IR_VERSION).SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Array | float, outputs: int = 1, **attributes: Any) -> str:
        """Append an operator, whose inputs are names or constants, and return the name of its last output."""
        named = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        results = [f"{operator}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, named, results, **attributes))
        return results[-1]

    def _constant(self, values: Array) -> str:
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(values, name := f"constant_{len(self.constants)}"))
        return name


def _convert(graph: _Graph, fitted: Any, rows: str) -> str:
    match fitted:
        case Pipeline():
            for _, step in fitted.steps:
                rows = _convert(graph, step, rows)
            return rows
        case ColumnTransformer():
            parts = [
                _convert(graph, step, graph.add("Slice", rows, *np.array([[columns.start], [columns.stop], [1]])))
                for name, step, columns in fitted.transformers_
                if name != "remainder"
            ]
            return graph.add("Concat", *parts, axis=1)
        case StandardScaler():
            return graph.add("Div", graph.add("Sub", rows, fitted.mean_), fitted.scale_)
        case MinMaxScaler():
            return graph.add("Add", graph.add("Mul", rows, fitted.scale_), fitted.min_)
        case KernelPCA(kernel="rbf"):
            return _kernel_pca(graph, fitted, rows)
        case SVC(kernel="rbf"):
            return _svm(graph, fitted, rows)
        case RandomForestClassifier():
            return _forest(graph, fitted, rows)
    raise TypeError(f"{fitted} has no ONNX form")


def _kernel_pca(graph: _Graph, pca: KernelPCA, rows: str) -> str:
    landmarks, gamma = pca.X_fit_.astype(float), pca.gamma
    # -gamma |x - l|² = 2 gamma x·l - gamma |l|² - gamma |x|², so that one matrix product does the work.
    products = graph.add("Gemm", rows, 2 * gamma * landmarks.T, -gamma * (landmarks**2).sum(axis=1))
    norms = graph.add("Mul", graph.add("ReduceSumSquare", rows, axes=[1]), gamma)
    kernel = graph.add("Exp", graph.add("Sub", products, norms))
    # Centring the kernel is linear, so it is folded into the projection. An empty component stays zero.
    axes = pca.eigenvectors_ / np.sqrt(np.where(pca.eigenvalues_ > 0, pca.eigenvalues_, np.inf))
    centred = axes.astype(float) - axes.mean(axis=0, dtype=float)
    return graph.add("MatMul", graph.add("Sub", kernel, rbf_kernel(landmarks, gamma=gamma).mean(axis=0)), centred)


def _svm(graph: _Graph, svm: SVC, rows: str) -> str:
    """The operator has libsvm's signs, which are the opposite of scikit-learn's.

    Retraining puts these attributes into stored verifiers, so the signs must stay as they are.
    """
    scores = graph.add(
        "SVMClassifier",
        rows,
        outputs=2,
        domain=_ML,
        classlabels_ints=[0, 1],
        kernel_type="RBF",
        kernel_params=[float(svm.gamma), 0.0, 0.0],
        support_vectors=svm.support_vectors_.ravel().tolist(),
        vectors_per_class=svm.n_support_.tolist(),
        coefficients=(-svm.dual_coef_).ravel().tolist(),
        rho=(-svm.intercept_).tolist(),
    )
    return graph.add("Neg", scores)


def _forest(graph: _Graph, forest: RandomForestClassifier, rows: str) -> str:
    lists: defaultdict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(each.tree_ for each in forest.estimators_):
        is_leaf = tree.children_left < 0
        leaves = np.flatnonzero(is_leaf)
        shares = tree.value[leaves, 0] / tree.value[leaves, 0].sum(axis=1, keepdims=True)
        # A threshold that was rounded up to float32 could send a row down the other branch.
        nearest = tree.threshold.astype(np.float32)
        thresholds = np.where(nearest > tree.threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        for attribute, values in {
            "nodes_treeids": np.full(tree.node_count, number),
            "nodes_nodeids": np.arange(tree.node_count),
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": thresholds,
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            "target_treeids": np.full(shares.size, number),
            "target_nodeids": leaves.repeat(2),
            "target_ids": np.tile([0, 1], len(leaves)),
            "target_weights": shares.ravel(),
        }.items():
            lists[attribute] += values.tolist()
    attributes: dict[str, Any] = {"n_targets": 2, "aggregate_function": "AVERAGE", **lists}
    return graph.add("TreeEnsembleRegressor", rows, domain=_ML, **attributes)
