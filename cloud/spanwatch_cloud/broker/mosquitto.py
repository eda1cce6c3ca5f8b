"""Mosquitto as a child process, with the configuration, passwords and ACLs that spanwatch writes."""

import logging
import os
import pwd
import resource
import shutil
import signal
import socket
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

from spanwatch_cloud.broker.access import Access
from spanwatch_cloud.broker.certificates import certificate_files
from spanwatch_cloud.processes.children import Child
from spanwatch_cloud.settings import DataFolder, Settings
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import write_private
from spanwatch_shared.protocol import topics
from spanwatch_shared.protocol.messages import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

APPARMOR_PROFILES = Path("/etc/apparmor.d")


def find_mosquitto() -> str:
    if not (program := shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")):
        raise SpanwatchError("Mosquitto is not installed; on Debian or Ubuntu: apt install mosquitto")
    return program


class Mosquitto:
    def __init__(self, folder: DataFolder, settings: Settings, access: Access) -> None:
        self._folder, program = folder, find_mosquitto()
        self._write_access(access)
        write_private(folder.broker / "mosquitto.conf", configuration(folder, settings, program).encode())
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # the usual 1,024 would be as many devices
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
        self._child = Child("Mosquitto", [program, "-c", str(folder.broker.absolute() / "mosquitto.conf")])
        try:
            self._child.wait_for(lambda: _listens(settings.local_address, settings.broker_port))
        except SpanwatchError as error:
            raise SpanwatchError(f"{error}{_apparmor_advice(folder, settings)}") from error

    def keep_running(self) -> None:
        self._child.keep_running()

    def apply(self, access: Access) -> None:
        """Have Mosquitto read passwords, ACLs and certificates again, and drop clients that no longer pass."""
        self._write_access(access)
        self._child.signal(signal.SIGHUP)
        time.sleep(0.15)  # it looks for signals every 100 ms, and does not say when it is done

    def stop(self) -> None:
        self._child.stop()

    def _write_access(self, access: Access) -> None:
        passwords = "".join(f"{name}:{password_hash}\n" for name, password_hash in access.password_hashes.items())
        write_private(self._folder.broker / "passwords", passwords.encode())
        write_private(self._folder.broker / "acl", acl(access.workers).encode())


def acl(workers: list[str]) -> str:
    lines = [f"pattern write {topics.up('%u', topics.ANY)}", f"pattern read {topics.down('%u')}"]
    for worker in workers:
        lines += [f"user {worker}", f"topic read {topics.up(topics.ANY, topics.ANY)}"]
        lines.append(f"topic write {topics.down(topics.ANY)}")
    return "\n".join(lines) + "\n"


def configuration(folder: DataFolder, settings: Settings, program: str) -> str:
    certificate, key = certificate_files(folder, settings, "broker")
    return f"""\
# Written by spanwatch at every start.
user {pwd.getpwuid(os.geteuid()).pw_name}
allow_anonymous false
{_access_file(program, "password_file", folder.broker.absolute() / "passwords")}
{_access_file(program, "acl_file", folder.broker.absolute() / "acl")}

# Devices hold everything until a worker's receipt, so the broker keeps nothing.
persistence false
retain_available false
persistent_client_expiration 1h
max_queued_messages 5000
max_queued_bytes {64 * 2**20}
max_packet_size {2 * MAX_MESSAGE_BYTES}
set_tcp_nodelay true

log_dest stderr
log_type error
log_type warning
log_timestamp_format %H:%M:%S mosquitto

listener {settings.broker_port} {settings.listen_address}
use_username_as_clientid true
tls_version tlsv1.2
certfile {certificate.absolute()}
keyfile {key.absolute()}
"""


def _access_file(program: str, option: str, file: Path) -> str:
    """Load a file through the plugin that Mosquitto has for it from 2.1, which deprecates the plain option."""
    prefix = Path(program).resolve().parent.parent
    for libraries in (f"lib/{sysconfig.get_config_var('MULTIARCH')}", "lib64", "lib"):
        for folder in (prefix / libraries / "mosquitto", prefix / libraries):
            if (plugin := folder / f"mosquitto_{option}.so").exists():
                return f"plugin {plugin}\nplugin_opt_{option} {file}"
    return f"{option} {file}"


def _apparmor_advice(folder: DataFolder, settings: Settings) -> str:
    """Say how to let a confined Mosquitto read our files. Its own message says only that it cannot open one."""
    if not (profile := next(APPARMOR_PROFILES.glob("*mosquitto"), None)):
        return ""
    files = (folder.broker.resolve() / "*", *(each.resolve() for each in certificate_files(folder, settings, "broker")))
    rules = "".join(f'  "{file}" r,\n' for file in files)
    return (
        f".\nIf it could not open a file, the cause is AppArmor, whose profile {profile} keeps Mosquitto to its own "
        f"folders. Add these lines to {APPARMOR_PROFILES / 'local' / profile.name}:\n{rules}"
        f"Then run: sudo apparmor_parser --replace {profile}"
    )


def _listens(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), 1).close()
    except OSError:
        return False
    return True
