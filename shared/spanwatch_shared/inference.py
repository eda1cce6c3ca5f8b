"""Open ONNX models the same way everywhere."""

import os
from typing import TypeAlias

# ONNX Runtime reports to its makers unless this is set while it loads. The environment is then put back as it was.
os.putenv(_SWITCH := "ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()  # all that can be done if the caller had loaded it already
if _SWITCH in os.environ:
    os.putenv(_SWITCH, os.environ[_SWITCH])
else:
    os.unsetenv(_SWITCH)

Session: TypeAlias = onnxruntime.InferenceSession


def open_session(model: bytes) -> Session:
    """Open a model on one thread. Work is spread by photo, so results do not depend on the number of cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
