import pytest
from click.testing import CliRunner

from spanwatch_edge.cli import commands
from spanwatch_edge.plan import make_plan
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.strict_toml import read_toml

DEVICE = 'device = "pi"\npassword = "x"\nbridges = ["B1"]\nsite = "0123abcd"\nhost = "127.0.0.1"\nport = 1\n'


@pytest.mark.parametrize("folder", ["etc", "credentials"])
def test_relative_crack_hash_is_found_under_systemd(tmp_path, folder):
    etc, credentials = tmp_path / "etc", tmp_path / "credentials"
    for each in (etc, credentials):
        each.mkdir()
    (tmp_path / folder / "own.onnx").write_bytes(shipped_hasher().network)
    (config := credentials / "device.toml").write_text(DEVICE + 'crack_hash = "own.onnx"\n')
    systemd = {"CREDENTIALS_DIRECTORY": str(credentials), "CONFIGURATION_DIRECTORY": str(etc)}
    assert "name a source" in CliRunner().invoke(commands, ["run", "--config", str(config)], env=systemd).output


@pytest.mark.parametrize(("option", "clock"), [(None, "local"), ("utc", "utc")])
def test_video_clock_is_the_files_unless_the_command_gives_one(tmp_path, option, clock):
    (path := tmp_path / "device.toml").write_text(DEVICE + 'video_clock = "local"\n')
    plan = make_plan(read_toml(path, DeviceFile), ["card"], None, option, bridge=None, timezone=None)
    assert plan.video_clock == clock
