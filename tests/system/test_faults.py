"""The short form of the fault run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.services import lacking, require


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_nothing_is_lost_and_nothing_is_stored_twice(database):
    for program in ("mosquitto", "pg_ctl", "nft", "ip"):
        require(program)
    if subprocess.run([require("unshare"), "--net", "--mount", "true"], capture_output=True).returncode or os.geteuid():
        lacking("root, for network and mount namespaces")
    short = ["--frames", "80", "--agents", "3", "--seconds", "20", "--outage", "5", "--database", database]
    command = [sys.executable, "-m", "tests.benchmarks.faults", *short]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert "equal to those of a quiet run" in result.stdout, result.stderr
    assert result.returncode == 0, result.stderr
