"""Released commits, and an installation that each of them made. A `fill_COMMIT.py` here adds a release."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from msgspec.structs import replace

from spanwatch_cloud.operations.server import free_port
from tests.support.services import lacking, require
from tests.support.site import Site

HERE = Path(__file__).parent
COMMITS = sorted(path.stem.removeprefix("fill_") for path in HERE.glob("fill_*.py"))


class Release:
    def __init__(self, commit, folder):
        self.commit, self.source, self.installation = commit, folder / "source", folder / "installation"

    @property
    def facts(self):
        """What the release said of its installation, and the secrets that it handed out."""
        return json.loads((self.installation / "facts.json").read_text())

    def python(self, *arguments):
        """Run Python with the release's code in place of today's."""
        path = os.pathsep.join(str(self.source / each) for each in ("", "shared", "edge", "cloud", "dashboard"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SPANWATCH_")}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.source, env=environment | {"PYTHONPATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def install(self):
        require("mosquitto")
        archive = subprocess.run([require("git"), "archive", self.commit], cwd=HERE.parents[1], capture_output=True)
        if archive.returncode:
            lacking(f"commit {self.commit} in the git history")
        shutil.rmtree(self.installation, ignore_errors=True)
        self.source.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], cwd=self.source, input=archive.stdout, check=True)
        self.python(HERE / f"fill_{self.commit}.py", self.installation)


@pytest.fixture(scope="session", params=COMMITS)
def release(request, tmp_path_factory):
    """Made once a run, also where pytest-xdist spreads the tests over processes."""
    scratch = tmp_path_factory.getbasetemp()
    folder = (scratch.parent if "PYTEST_XDIST_WORKER" in os.environ else scratch) / request.param
    made = Release(request.param, folder)
    with FileLock(f"{folder}.lock"):
        if not (made.installation / "facts.json").exists():
            made.install()
    return made


@pytest.fixture
def old_site(release, tmp_path):
    """A copy of the release's installation, on ports of its own. Today's code has not opened it yet."""
    with closing(Site(tmp_path / "old", empty=True)) as site:
        shutil.copytree(release.installation, site.root, dirs_exist_ok=True)
        settings, port, config = site.folder.settings(), free_port(), site.root / "drone.toml"
        site.folder.save(replace(settings, mqtt_port=port, http_port=free_port()))
        config.write_text(config.read_text().replace(f"port = {settings.mqtt_port}", f"port = {port}"))
        yield site
