"""No masked pixel leaves the device, whenever the mask was set."""

import cv2
import pytest
from msgspec.structs import replace

from spanwatch_edge.delivery import Delivery
from spanwatch_edge.records import Record
from spanwatch_edge.spool import slot_of
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Heartbeat, ViewKey
from spanwatch_shared.protocol.views import ViewSettings
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from tests.edge.test_delivery import PACE, answer, reply
from tests.support.scenes import wall

VIEW, CAPTION = ViewKey("B1", "pier"), Caption("B1", "pier")
LEFT = ViewSettings(masks=(((0, 0), (30, 0), (30, 100), (0, 100)),))


def spooled(spool):
    """A black stripe lies under the mask, across a tile that is partly masked."""
    gray = wall().copy()
    gray[:, 200:325] = 0
    photo = decode("a.png", cv2.imencode(".png", gray)[1].tobytes())
    record = Record(describe(photo, shipped_hasher(), CAPTION), b"", "boot", 0, CAPTION)
    spool.add(record, photo.content, sacrifice=True)
    return photo, slot_of(record.frame.key)


def next_about_a_frame(delivery, clock, settings):
    while isinstance(message := delivery.next_message(), Heartbeat | None):
        clock.seconds += 1
        if message:
            views = tuple((VIEW, settings) for report in message.views if report.digest != settings.digest)
            delivery.receive(replace(answer(message), views=views))
    return message


@pytest.mark.parametrize("has_pixels", [True, False])
def test_backlog_is_masked_before_it_is_sent(spool, clock, has_pixels):
    photo, slot = spooled(spool)
    if not has_pixels:
        (spool.folder / "pixels" / slot).unlink()
    delivery = Delivery(spool, clock, shipped_hasher(), PACE)
    delivery.offer(slot)
    frame = next_about_a_frame(delivery, clock, LEFT)
    assert decode_overview(frame.overview).min() > 60
    assert frame.skipped[0]
    reply(delivery, frame, "wanted", tiles=(0, 1))
    evidence = delivery.next_message()
    if has_pixels:
        assert frame.signatures == describe(photo, shipped_hasher(), CAPTION, LEFT.masks).signatures
        assert min(decode_evidence(jpeg).min() for jpeg in evidence.tiles.values()) > 30
    else:
        assert (frame.signatures[:224], evidence.gone) == (bytes(224), (0, 1))


def test_after_a_break_the_settings_are_fetched_before_any_more_pixels(spool, clock):
    delivery = Delivery(spool, clock, shipped_hasher(), PACE)
    delivery.offer(spooled(spool)[1])
    frame = next_about_a_frame(delivery, clock, ViewSettings())
    reply(delivery, frame, "wanted", tiles=(*range(2, 20), 1))
    assert 1 not in delivery.next_message().tiles, "tile 1 is now cut and waiting"
    delivery.reconnected()
    reply(delivery, next_about_a_frame(delivery, clock, LEFT), "wanted", tiles=(1,))
    assert decode_evidence(delivery.next_message().tiles[1]).min() > 30
