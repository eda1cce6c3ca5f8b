from contextlib import closing

import pytest

from spanwatch_cloud.actions import verdicts
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.worker.handler import Handler
from spanwatch_shared.protocol.messages import decode_down, encode, kind_of
from tests.support import photos


class Sender:
    """Enrolled devices that speak straight to a worker's handler."""

    def __init__(self, store):
        self.handler = Handler(store)

    def __call__(self, message, device="drone"):
        return decode_down(encode(self.handler.handle(device, kind_of(message), encode(message))))

    def deliver(self, seed=0, cracks=1, device="drone"):
        self.answer(frame := photos.frame(seed, cracks), self(frame, device), seed, device)
        return frame

    def answer(self, frame, receipt, seed=0, device="drone"):
        """Send the tiles that are wanted, until the frame is complete."""
        while receipt.kind == "wanted":
            receipt = self(photos.evidence(frame, receipt.tiles, seed), device)
        assert receipt.kind == "complete"


@pytest.fixture
def send(any_site, store):
    for name in ("drone", "other"):
        any_site.add_device(name)
    return Sender(store)


@pytest.fixture
def site_store(site):
    with closing(open_store(site.folder)) as opened:
        yield opened


@pytest.fixture
def drone(site, site_store):
    """As `send`, on SQLite alone."""
    site.add_device("drone")
    return Sender(site_store)


@pytest.fixture
def act(site_store):
    """Calls one of `verdicts`, as a page does."""

    def call(action, *arguments, by=OPERATOR):
        with site_store.writing() as session:
            return getattr(verdicts, action)(session, by, *arguments)

    return call
