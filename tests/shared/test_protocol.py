from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol import messages, topics
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.protocol.messages import Evidence, Heartbeat, Loss, MalformedError, Receipt, Unchanged
from spanwatch_shared.signatures.tiles import Grid
from spanwatch_shared.strict_toml import read_toml
from tests.support.photos import frame
from tests.support.strategies import damaged, with_a_field_changed

FRAME = frame()
UP = [
    FRAME,
    Evidence(key=FRAME.key, tiles={1: b"x"}, gone=(2,)),
    Unchanged(key=FRAME.key, at=FRAME.read_at),
    Heartbeat(version="1", recipe="r", losses=(Loss(bytes(32), "a.jpg", "disk-full"),)),
]
FILE = 'device = "d"\npassword = "s3cret"\nbridges = ["B"]\nsite = "0123abcd"\nport = 1883\n'


def changed(**fields):
    return msgspec.msgpack.encode(msgspec.msgpack.decode(messages.encode(FRAME)) | fields)


@pytest.mark.parametrize("message", UP, ids=messages.kind_of)
def test_message_survives_the_wire(message):
    assert messages.decode_up(messages.kind_of(message), messages.encode(message)) == message


@pytest.mark.parametrize(
    "fields",
    [
        {"width": 60_000, "height": 60_000},
        {"width": 0},
        {"signatures": FRAME.signatures[:-1]},
        {"scale": {"mm_per_px": float("nan"), "source": "laser", "error": 0.1}},
        {"skipped": bytes(5)},
        {"masks": [[[0, 0], [1, 1]]]},
        {"name": "a\0b"},
        {"overview": bytes(600_000)},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_frame_past_a_limit_is_malformed_and_its_refusal_still_names_it(fields):
    with pytest.raises(MalformedError):
        messages.decode_up("frame", changed(**fields))
    assert messages.refusal("rejected", changed(**fields), "why").key == FRAME.key


def test_fields_of_a_newer_device_are_ignored():
    assert messages.decode_up("frame", changed(novelty=[1, 2])) == FRAME


def test_largest_picture_fits_one_message():
    most = max(len(Grid(width, min(65_535, 200_000_000 // width))) for width in range(1, 65_536, 256))
    assert most <= messages.MAX_TILES
    assert most * 112 + 24_000 + 5_000 <= messages.MAX_MESSAGE_BYTES


@given(st.data(), st.sampled_from(UP))
def test_decoder_gives_a_sound_message_or_a_refusal(data, message):
    content, kind = messages.encode(message), messages.kind_of(message)
    payload = data.draw(damaged(content) | with_a_field_changed(content))
    try:
        decoded = messages.decode_up(kind, payload)
    except MalformedError as error:
        assert messages.decode_down(messages.encode(messages.refusal("rejected", payload, str(error))))
    else:
        assert messages.decode_up(kind, messages.encode(decoded)) == decoded


@given(st.data())
def test_reply_decoder_raises_nothing_else(data):
    content = messages.encode(Receipt(kind="wanted", key=FRAME.key, tiles=(1, 2), epoch="e"))
    with suppress(MalformedError):
        assert messages.decode_down(data.draw(damaged(content) | with_a_field_changed(content))).serial >= 0


@pytest.mark.parametrize("payload", [b"\x81\xa1x" + b"\x91" * 200_000, b"\x81\xa4gone\xdd\xff\xff\xff\xff"], ids=len)
def test_deep_or_boastful_message_is_refused(payload):
    with pytest.raises(MalformedError):
        messages.decode_up("evidence", payload)
    assert messages.refusal("rejected", payload, "why").key is None


def test_topics():
    assert topics.parse_up("spanwatch/v1/drone-1/up/frame") == ("drone-1", "frame")
    for topic in ("spanwatch/v1/+/up/frame", "spanwatch/v1/a/b/up/frame", "spanwatch/v1/a/down"):
        assert topics.parse_up(topic) is None


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('host = "example.org"\ntls = false', "only for this machine"),
        ('host = "example.org"\nspool_gb = 1', "nearest known one is 'spool_mb'"),
        ("host = ", "line 6"),
        ('host = "h"\n[[cameras]]\nsource = "rtsp://a:s3cret@b"\nevery = 5', "nearest known one is 'every_s'"),
        ('host = "h"\n[[cameras]]\nsource = "x"\ndaily_mb = 5', "must stand above"),
        ('host = "h"\ntimezone = "Olso"', "Europe/Oslo"),
    ],
)
def test_bad_device_file_is_named_without_its_password(tmp_path, more, cause):
    (path := tmp_path / "d.toml").write_text(f"{FILE}{more}\n")
    with pytest.raises(SpanwatchError, match=f"d.toml.*{cause}") as error:
        read_toml(path, DeviceFile)
    assert "s3cret" not in str(error.value)


def test_device_file_saved_on_windows_reads_the_same_and_defaults_to_tls(tmp_path):
    (path := tmp_path / "d.toml").write_text(FILE + 'host = "h"\n', encoding="utf-8-sig", newline="\r\n")
    assert read_toml(path, DeviceFile).tls
