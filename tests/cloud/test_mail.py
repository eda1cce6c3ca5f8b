"""Mail through a server that, like a strict Postfix, wants fully qualified names."""

import re
import socket

import pytest
from aiosmtpd.controller import Controller

from spanwatch_cloud.alerts.channels import mail
from spanwatch_cloud.operations.server import free_port
from spanwatch_cloud.settings import Settings
from spanwatch_cloud.store.tables import AlertRow, now

QUALIFIED = re.compile(r"\[.+\]|(?!localhost).+\.[a-z]+")


class StrictServer:
    taken = None

    async def handle_MAIL(self, _server, session, envelope, sender, _options):
        if not (QUALIFIED.fullmatch(session.host_name) and QUALIFIED.fullmatch(sender.partition("@")[2])):
            return "504 5.5.2 need fully-qualified hostname"
        envelope.mail_from = sender
        return "250 OK"

    async def handle_DATA(self, _server, session, envelope):
        self.taken = session.host_name, envelope.mail_from
        return "250 OK"


@pytest.mark.parametrize(
    ("host", "machine", "said"),
    [
        ("bridges.example.org", "vm7.example.org", "bridges.example.org"),
        ("localhost", "vm7.example.org", "vm7.example.org"),
        ("192.0.2.7", "localhost", "[127.0.0.1]"),
        (None, "localhost.localdomain", "[127.0.0.1]"),
    ],
)
def test_strict_server_takes_the_mail(host, machine, said, monkeypatch, request):
    monkeypatch.setattr(socket, "getfqdn", lambda: machine)
    controller = Controller(server := StrictServer(), "127.0.0.1", free_port())
    controller.start()
    request.addfinalizer(controller.stop)
    broker = "mosquitto" if host else "embedded"
    settings = Settings(host=host, broker=broker, smtp_host="127.0.0.1", smtp_port=controller.port)
    mail(settings, "ann@example.invalid", [AlertRow(id="1", kind="test", text="A test", raised_at=now())])
    assert server.taken == (said, f"spanwatch@{said}")
