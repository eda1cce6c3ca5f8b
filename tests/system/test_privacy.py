import subprocess
import sys

import pytest

from tests.support.photos import write_photos


@pytest.mark.parametrize("command", [("spanwatch_edge", "bench"), ("spanwatch_cloud", "scan")], ids=" ".join)
def test_onnx_runtime_keeps_no_telemetry(tmp_path, command):
    """With telemetry on, it keeps an identifier and a queue of reports under the home folder."""
    (home := tmp_path / "user").mkdir()
    photo = write_photos(tmp_path / "card", [0]) / "p0.jpg"
    subprocess.run([sys.executable, "-m", *command, photo], env={"HOME": str(home)}, check=True, capture_output=True)
    assert list(home.iterdir()) == []
