"""What the edge and the cloud must do alike. No network and no database."""

import os

# ONNX Runtime reports to its makers unless this is set before it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
