"""One alert for each event, delivered to servers that these tests start on loopback."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from msgspec.structs import replace
from sqlalchemy import update

from spanwatch_cloud.actions import alerts as actions
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.alerts import channels, courier
from spanwatch_cloud.findings.alerts import raise_alert
from spanwatch_cloud.operations.server import free_port
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import DeviceRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol.messages import Heartbeat, Loss, ViewKey, ViewReport
from tests.cloud.survey import add, alerts, photo, stream

BEAT = Heartbeat(version="1", recipe="r", backlog=0)
SECRET = "s3cret"


@pytest.fixture
def hook():
    state = SimpleNamespace(status=200, tried=[], taken=[])

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.tried.append(self.headers["Idempotency-Key"])
            state.taken += [body] * (state.status == 200)
            self.send_response(state.status)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        state.url = f"http://ann:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}?key={SECRET}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


class Mailbox:
    def __init__(self):
        self.reply, self.taken = "250 OK", []

    async def handle_DATA(self, _server, _session, envelope):
        if self.reply == "250 OK":
            self.taken.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return self.reply


@pytest.fixture
def mailbox(site):
    controller = Controller(box := Mailbox(), "127.0.0.1", free_port(), server_hostname="localhost")
    controller.start()
    site.run("setup", "--smtp-host", "127.0.0.1", "--smtp-port", controller.port)
    site.run("alert", "address", "add", "ann@example.invalid")
    yield box
    controller.stop()


def happen(store, *texts):
    with store.writing() as session:
        for text in texts:
            raise_alert(session, "test", text, text)


def test_defect_alerts_once_for_each_state_that_it_reaches(site):
    add(site, photo(0))
    assert alerts(site) == []
    site.run("setup", "--alert-state", 2)
    add(site, photo(2), photo(1))
    assert alerts(site) == ["crack"]
    add(site, photo(3, width_px=15))
    assert alerts(site) == ["crack", "crack"]
    assert "B1: finding 1 is in condition state 3" in site.run("alert", "list").stdout


def test_late_older_photo_raises_no_second_alert(site):
    site.run("setup", "--alert-state", 2)
    add(site, photo(1), photo(0))
    assert alerts(site) == ["crack"]


def test_unverified_sighting_raises_no_alert_on_its_crack(site, drone):
    site.run("setup", "--alert-state", 1)
    site.run("view", "set", "v", "--bridge", "B1", "--material", "reinforced")
    stream(drone, photo(0), pixels=False, view="v")
    assert alerts(site) == ["loss"]
    add(site, photo(0))
    assert alerts(site) == ["loss", "crack"]


def test_blinded_camera_and_given_up_photos_alert_once(site, drone):
    for index, state in enumerate((None, "covered", "covered", None, "covered", "moved")):
        report = ViewReport(ViewKey("B1", "pier"), state=state)
        drone(replace(BEAT, views=(report,), losses=(Loss(bytes([index] * 32), "a.jpg", "frame-damaged"),)))
    assert alerts(site) == ["loss", "blinded", "blinded"]


def test_each_silence_alerts_once_unless_the_device_had_finished(site, site_store, drone):
    for backlog, days, expected in ((0, 4, 0), (5, 0, 0), (5, 3, 1), (5, 2, 2)):
        drone(replace(BEAT, backlog=backlog))
        with site_store.writing() as session:
            session.execute(update(DeviceRow).values(last_heard_at=now() - timedelta(days=days)))
        site.run("alert", "send")
        site.run("alert", "send")
        assert alerts(site) == ["silent"] * expected


def test_acknowledged_alert_stays_closed_and_a_mistyped_id_costs_only_itself(site, site_store):
    happen(site_store, "one")
    (alert,) = site.json("alert", "list", "--json")
    assert "no alert nope" in site.run("alert", "ack", "nope", alert["id"], status=1).stderr
    happen(site_store, "one")
    assert site.json("alert", "list", "--json") == []
    assert [each["acknowledged_by"] for each in site.json("alert", "list", "--all", "--json")] == ["operator"]


def test_only_an_admin_handles_addresses_and_a_viewer_acknowledges_nothing(site_store):
    for role, action, *arguments in (
        ("viewer", actions.acknowledge, []),
        ("reviewer", actions.add_address, "ann@example.invalid"),
        ("reviewer", actions.remove_address, "any"),
        *(("reviewer", action) for action in (actions.list_addresses, actions.send_test, actions.retry_now)),
    ):
        with pytest.raises(SpanwatchError, match="needs the role"), site_store.writing() as session:
            action(session, Person("ann", role), *arguments)


def test_webhook_backs_off_and_gets_each_alert_once_after_a_restart(any_site, store, hook, monkeypatch):
    any_site.run("alert", "address", "add", hook.url)
    happen(store, "one", "two", "three")
    hook.status, settings, start = 503, any_site.folder.settings(), now()
    monkeypatch.setattr(courier, "now", lambda: start)
    assert [len(courier.deliver_due(store, settings)[1]) for _ in range(2)] == [1, 0]
    hook.status = 200
    monkeypatch.setattr(courier, "now", lambda: start + timedelta(hours=1))
    with closing(open_store(any_site.folder)) as restarted, ThreadPoolExecutor(2) as pool:
        assert sum(sent for sent, _ in pool.map(courier.deliver_due, [restarted] * 2, [settings] * 2)) == 3
    assert sorted(each["text"] for each in hook.taken) == ["one", "three", "two"]
    assert (len(hook.tried), set(hook.tried)) == (4, {each["id"] for each in hook.taken})


@pytest.mark.parametrize("status", [500, 307])
def test_send_delivers_all_that_waited_and_never_shows_the_url(site, site_store, hook, caplog, status):
    caplog.set_level(logging.DEBUG)
    said = site.run("alert", "address", "add", hook.url).output
    happen(site_store, "one", "two", "three")
    hook.status = status
    said += site.run("alert", "send", status=1).output + site.run("alert", "address", "list").output
    assert (said.count(f"HTTP status {status}"), len(hook.tried)) == (2, 1)
    hook.status = 200
    assert "delivered 3 alerts" in site.run("alert", "send").stdout
    assert SECRET not in said + caplog.text


def test_host_that_counts_as_reserved_is_not_called(site, hook, monkeypatch):
    monkeypatch.setattr(channels, "is_reserved", lambda address: address == "127.0.0.1")
    site.run("alert", "address", "add", hook.url)
    assert "reserved address" in site.run("alert", "send", "--test", status=1).stderr
    assert hook.tried == []


def test_removed_address_gets_nothing_more(site, site_store, hook):
    site.run("alert", "address", "add", hook.url)
    happen(site_store, "one")
    site.run("alert", "address", "remove", hook.url)
    assert ("delivered 0" in site.run("alert", "send").stdout, hook.tried) == (True, [])


def test_refused_mail_holds_up_no_webhook_and_comes_later_in_one_message(site, site_store, mailbox, hook):
    site.run("alert", "address", "add", hook.url)
    happen(site_store, "Brücke one", "two")
    mailbox.reply = "451 try later"
    assert "try later" in site.run("alert", "send", status=1).stderr
    mailbox.reply = "250 OK"
    site.run("alert", "send")
    ((to, message),) = mailbox.taken
    assert (to, message["Subject"], len(hook.taken)) == (["ann@example.invalid"], "spanwatch: 2 alerts", 2)
    assert "Brücke one" in message.get_content()


@pytest.mark.parametrize("text", ["a\r\nBcc: bob@example.invalid", "=?utf-8?q?a=0D=0ABcc:_bob@example.invalid?="])
def test_name_in_an_alert_adds_no_mail_header(site, site_store, mailbox, text):
    happen(site_store, text)
    site.run("alert", "send")
    ((to, message),) = mailbox.taken
    assert (to, message["Bcc"], "\n" in message["Subject"]) == (["ann@example.invalid"], None, False)


def test_unusable_sender_is_an_error_that_holds_up_no_webhook(site, mailbox, hook):
    site.run("setup", "--mail-from", "=?utf-8?q?a=0ABcc:?=@example.invalid")
    site.run("alert", "address", "add", hook.url)
    assert "--mail-from" in site.run("alert", "send", "--test", status=1).stderr
    assert (mailbox.taken, len(hook.taken)) == ([], 1)


@pytest.mark.parametrize(
    "text",
    [
        *("", "ann", "a@b.invalid, c@d.invalid", "a@b.invalid\nBcc: c@d.invalid", "a@.", "=?utf-8?q?=0A?=@b.invalid"),
        *("ftp://b.invalid/x", "https://", "https://b.invalid:99999/x", "https://xn--/x"),
    ],
)
def test_what_is_no_address_is_refused(text):
    with pytest.raises(SpanwatchError):
        channels.clean_target(text)
