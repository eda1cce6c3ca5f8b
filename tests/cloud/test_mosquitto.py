"""Mosquitto as different systems install it."""

import sysconfig

import pytest

from spanwatch_cloud.broker import mosquitto
from spanwatch_cloud.broker.access import Access
from spanwatch_shared.errors import SpanwatchError


@pytest.mark.parametrize("libraries", ["lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}/mosquitto"])
def test_passwords_and_acls_go_through_plugins_where_mosquitto_has_them(site, tmp_path, libraries):
    def lines():
        settings = site.folder.settings()
        return mosquitto.configuration(site.folder, settings, str(tmp_path / "sbin/mosquitto")).splitlines()

    files = {"password_file": site.folder.broker / "passwords", "acl_file": site.folder.broker / "acl"}
    (tmp_path / libraries).mkdir(parents=True)
    for option, file in files.items():
        assert f"{option} {file}" in lines()
        (plugin := tmp_path / libraries / f"mosquitto_{option}.so").touch()
        assert lines()[lines().index(f"plugin {plugin}") + 1] == f"plugin_opt_{option} {file}"
        assert f"{option} {file}" not in lines()


def test_failed_start_under_apparmor_names_the_cause_and_the_rules(site, tmp_path, monkeypatch):
    def failure():
        with pytest.raises(SpanwatchError, match="Mosquitto did not start") as caught:
            mosquitto.Mosquitto(site.folder, site.folder.settings(), Access(0, {}))
        return str(caught.value)

    site.set_up_tls().folder.broker.mkdir(exist_ok=True)
    monkeypatch.setattr(mosquitto, "configuration", lambda *_: "include_dir /nowhere\n")
    monkeypatch.setattr(mosquitto, "APPARMOR_PROFILES", tmp_path)
    assert "AppArmor" not in failure()
    (tmp_path / "mosquitto").touch()
    said = failure()
    assert all(each in said for each in ("AppArmor", f"{tmp_path}/local/mosquitto", f'"{site.folder.broker}/*" r,'))
