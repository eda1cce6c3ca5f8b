"""Open ONNX models the same way everywhere."""

import onnxruntime


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """One thread a call: work is spread over cores by photo, so results do not depend on the number of cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
