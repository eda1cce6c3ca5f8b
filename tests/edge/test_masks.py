"""No masked pixel leaves the device, whenever the mask was set."""

from contextlib import closing

import cv2
import pytest
from msgspec.structs import replace

from spanwatch_edge.agent import Agent
from spanwatch_edge.delivery import Delivery
from spanwatch_edge.health import how_moved
from spanwatch_edge.intake import Job
from spanwatch_edge.records import Record
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_edge.views import Views
from spanwatch_shared.pictures.motion import thumbnail
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Heartbeat, ViewKey
from spanwatch_shared.protocol.views import ViewSettings
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from tests.edge.test_delivery import PACE, answer, reply
from tests.support.scenes import wall

VIEW, CAPTION = ViewKey("B1", "pier"), Caption("B1", "pier")
BEAT = Heartbeat(version="1", recipe="r")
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


def briefed(views, settings, lifted=()):
    views.use(VIEW)
    views.brief(views.reports(), replace(answer(BEAT), views=((VIEW, settings),), lifted=((VIEW, lifted),)))
    return views.settings(VIEW)


def test_mask_goes_only_when_it_is_lifted_also_after_a_restart(tmp_path):
    briefed(Views(tmp_path), LEFT)
    assert briefed(views := Views(tmp_path), ViewSettings(every_s=5)) == replace(LEFT, every_s=5)
    assert views.reports()[0].unconfirmed == LEFT.masks
    assert briefed(views, ViewSettings(), LEFT.masks) == Views(tmp_path).settings(VIEW) == ViewSettings()


def test_server_that_forgot_a_reaim_does_not_accept_a_later_move(tmp_path):
    briefed(views := Views(tmp_path), replace(LEFT, aim=2))
    assert how_moved(views.memory(VIEW), thumbnail(wall(1))) is None
    briefed(views, LEFT)
    assert how_moved(views.memory(VIEW), thumbnail(wall(2)))


def test_masks_follow_a_device_to_the_spool_of_a_new_site_once(tmp_path, clock):
    def masks_at_start(site, lifted=None):
        config = DeviceFile(device="pi", password="p", bridges=("B1",), site=site, host="localhost", port=1, tls=False)
        with closing(Spool(tmp_path / f"pi-{site}", 1e9)) as spool:
            Agent(config, Job([], shipped_hasher(), once=True), spool, clock, PACE).intake.close()
            held = spool.views.settings(VIEW).masks
            if lifted:
                briefed(spool.views, ViewSettings(), lifted)
            return held

    briefed(Views(tmp_path / "pi-0000000a/views"), LEFT)
    assert masks_at_start("0000000b", LEFT.masks) == LEFT.masks
    assert masks_at_start("0000000b") == ()
