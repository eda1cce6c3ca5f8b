"""The edge's rules, with no socket and a clock in hand."""

from datetime import UTC, datetime, timedelta

import pytest

from spanwatch_edge.delivery import WINDOW, Delivery, Pace
from spanwatch_shared.protocol.messages import Answer, Evidence, Frame, FrameKey, Heartbeat, Receipt
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from tests.support.edge import spool_photo

SERVER_TIME = datetime(2027, 1, 1, tzinfo=UTC)
PACE = Pace(heartbeat_s=1e6)


def answer(heartbeat, epoch="e1", wishes=()):
    return Answer(serial=heartbeat.serial, epoch=epoch, time=SERVER_TIME, knows_recipe=True, wishes=wishes)


def reply(delivery, message, kind, epoch="e1", **fields):
    delivery.receive(Receipt(kind=kind, key=message.key, serial=message.serial, epoch=epoch, **fields))


def beat(delivery, **fields):
    delivery.report_now()
    delivery.receive(answer(heartbeat := delivery.next_message(), **fields))
    return heartbeat


def offered(delivery, spool, seed=0):
    delivery.offer(slot := spool_photo(spool, seed))
    return slot, delivery.next_message()


@pytest.fixture
def delivery(spool, clock):
    beat(made := Delivery(spool, clock, shipped_hasher(), PACE))
    return made


def test_frame_waits_until_its_receipt_says_complete(delivery, spool):
    slot, frame = offered(delivery, spool)
    reply(delivery, frame, "wanted", tiles=(5, 2))
    evidence = delivery.next_message()
    assert (list(evidence.tiles), spool.state(slot)) == ([5, 2], "waiting")
    reply(delivery, evidence, "complete")
    assert (spool.state(slot), spool.has_pixels(slot), delivery.settled) == ("complete", True, True)


def test_silence_brings_a_cheap_question_and_unknown_the_frame_again(delivery, spool, clock):
    _, frame = offered(delivery, spool)
    assert delivery.next_message() is None
    clock.seconds += 20
    question = delivery.next_message()
    assert question == Evidence(key=frame.key, serial=question.serial, has_pixels=True)
    reply(delivery, question, "unknown")
    assert delivery.next_message().signatures == frame.signatures


def test_repeated_receipt_sends_nothing_twice(delivery, spool):
    _, frame = offered(delivery, spool)
    reply(delivery, frame, "wanted", tiles=(1,))
    assert delivery.next_message().tiles
    reply(delivery, frame, "wanted", tiles=(1,))
    assert delivery.next_message() is None


def test_later_frees_the_slot_and_backs_off(delivery, spool, clock):
    sent = [offered(delivery, spool, seed)[1] for seed in range(WINDOW + 1)]
    assert sent[-1] is None
    reply(delivery, sent[0], "later")
    for message in (*sent[1:-1], delivery.next_message()):
        reply(delivery, message, "complete")
    waits = []
    for _ in range(4):
        began = clock.seconds
        while not (message := delivery.next_message()):
            clock.seconds += 0.1
        waits.append(clock.seconds - began)
        reply(delivery, message, "later")
    assert waits == sorted(waits)
    assert waits[-1] > 6 * waits[0]


def test_rejected_frame_is_set_aside_and_reported(delivery, spool):
    slot, frame = offered(delivery, spool)
    reply(delivery, frame, "rejected", reason="no")
    assert spool.state(slot) == "rejected"
    assert [loss.cause for loss in beat(delivery).losses] == ["rejected"]
    assert beat(delivery).losses == ()


def test_signatures_go_before_evidence_and_the_most_suspect_evidence_first(delivery, spool):
    mild, grave = (offered(delivery, spool, seed)[1] for seed in (0, 1))
    reply(delivery, mild, "wanted", tiles=(0,), urgency=0.3)
    reply(delivery, grave, "wanted", tiles=(0,), urgency=0.9)
    assert isinstance(offered(delivery, spool, 2)[1], Frame)
    assert [delivery.next_message().key for _ in range(2)] == [grave.key, mild.key]


def test_evidence_is_split_to_fit(delivery, spool):
    _, frame = offered(delivery, spool)
    reply(delivery, frame, "wanted", tiles=tuple(range(12)) * 3)
    assert sum(map(len, delivery.next_message().tiles.values())) < 80_000


def test_message_past_the_budget_waits_and_blocks_no_other(delivery, spool):
    _, small = offered(delivery, spool, 0)
    reply(delivery, small, "wanted", tiles=tuple(range(12)))
    delivery.offer(spool_photo(spool, 1))
    assert len(delivery.next_message(most_bytes=7000).tiles) == 1
    assert delivery.backlog == 2


def test_pixels_that_are_gone_are_said_to_be(delivery, spool):
    slot, frame = offered(delivery, spool)
    (spool.folder / "pixels" / slot).unlink()
    reply(delivery, frame, "wanted", tiles=(3, 4))
    assert delivery.next_message().gone == (3, 4)


def test_new_epoch_offers_again_what_is_held(delivery, spool):
    slot, frame = offered(delivery, spool)
    reply(delivery, frame, "complete")
    beat(delivery, epoch="e2")
    assert (spool.state(slot), delivery.next_message().key) == ("waiting", frame.key)


def test_wish_for_a_frame_that_is_no_longer_held_is_answered(delivery):
    beat(delivery, wishes=(FrameKey("B1", bytes(32)),))
    reply(delivery, delivery.next_message(), "wanted", tiles=(7,))
    gone = delivery.next_message()
    reply(delivery, gone, "complete")
    assert (gone.gone, delivery.backlog) == ((7,), 0)


@pytest.mark.parametrize("rebooted", [False, True])
def test_time_is_corrected_by_the_servers_clock_unless_a_reboot_hides_the_frames_age(spool, clock, rebooted):
    spool_photo(spool)
    clock.boot, clock.seconds = "another" if rebooted else clock.boot, clock.seconds + 3600
    delivery = Delivery(spool, clock, shipped_hasher(), PACE)
    heartbeat = delivery.next_message()
    assert delivery.next_message() is None, "no frame goes before a worker has answered"
    delivery.receive(answer(heartbeat))
    reply(delivery, delivery.next_message(), "unknown")
    frame = delivery.next_message()
    assert frame.clock_checked == (frame.read_at == SERVER_TIME - timedelta(hours=1)) == (not rebooted)


def test_answer_that_comes_after_the_heartbeat_was_repeated_still_counts(spool, clock):
    delivery = Delivery(spool, clock, shipped_hasher(), PACE)
    first = delivery.next_message()
    clock.seconds += 30
    assert isinstance(delivery.next_message(), Heartbeat)
    delivery.receive(answer(first))
    assert delivery.settled
