import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.services import require

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("unit", sorted(DEPLOY.glob("*.service")), ids=lambda path: path.name)
def test_systemd_accepts_the_unit(unit, tmp_path):
    (copy := tmp_path / unit.name).write_text(unit.read_text().replace("/opt/spanwatch", sys.prefix))
    result = subprocess.run([require("systemd-analyze"), "verify", copy], capture_output=True, text=True)
    assert [line for line in result.stderr.splitlines() if "spanwatch" in line] == []
    assert result.returncode == 0, result.stderr
