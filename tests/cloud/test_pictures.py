import cv2
import numpy as np
import pytest

from spanwatch_cloud.actions import corrections
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.tables import FrameRow, SightingRow
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.frames import cut_evidence
from spanwatch_shared.protocol.messages import Evidence
from tests.cloud.survey import add, frame_of, photo, stream
from tests.support.actions import do
from tests.support.colour import RUST_AT, SECRET_MASK, pixels, rusty, shows_secret


def stream_in_colour(drone, content, **caption):
    receipt = drone(frame := frame_of(content, **caption))
    while receipt.kind == "wanted":
        cut = list(cut_evidence(decode("", content), (), receipt.tiles))
        tiles, chroma = ({each[0]: each[part] for each in cut if each[part]} for part in (1, 2))
        receipt = drone(Evidence(key=frame.key, tiles=tiles, chroma=chroma))


def whole(store, frame_id=1, enhanced=False, laid=None):
    """From the viewer's four tiles."""
    with store.reading() as session:
        tiles = [[pictures.viewer_tile(session, frame_id, (0, x, y), enhanced, laid) for x in (0, 1)] for y in (0, 1)]
    return np.vstack([np.hstack([pixels(tile) for tile in row]) for row in tiles if row[0]])


def test_kept_original_is_shown_whole_in_colour_at_every_level(site, site_store):
    add(site, rusty())
    assert np.abs(whole(site_store) - pixels(rusty())).mean() < 2
    with site_store.reading() as session:
        halved = pixels(pictures.viewer_tile(session, 1, (1, 0, 0), False))
        assert [pictures.viewer_tile(session, *each, False) for each in ((1, (1, 1, 0)), (2, (0, 0, 0)))] == [None] * 2
    assert np.abs(halved - cv2.resize(np.uint8(pixels(rusty())), (450, 350), interpolation=cv2.INTER_AREA)).mean() < 2.5


def test_streamed_frame_is_as_bright_where_it_has_no_evidence_and_shows_its_rust(site_store, drone):
    stream_in_colour(drone, rusty())
    shown, truth = whole(site_store), pixels(rusty())
    assert np.abs(cv2.blur(np.float32(shown - truth), (31, 31))[170:]).max() < 6
    assert shown[RUST_AT].mean(axis=(0, 1)) == pytest.approx(truth[RUST_AT].mean(axis=(0, 1)), abs=6)


def test_frame_from_a_gray_agent_is_shown_gray(site_store, drone):
    stream(drone, photo(0))
    assert np.ptp(whole(site_store), axis=2).max() <= 1


def test_contrast_is_raised_with_no_seam(site, site_store):
    add(site, rusty())
    plain, raised = (whole(site_store, enhanced=each)[200:, :, 1] for each in (False, True))
    steps = np.abs(np.diff(raised, axis=1)).mean(axis=0)
    assert np.median(steps) > 1.8 * np.abs(np.diff(plain, axis=1)).mean()
    assert steps[511] < 1.2 * np.median(steps[7::8])  # where JPEG blocks meet


def test_another_photo_is_laid_through_its_transform(site, site_store):
    add(site, rusty(), photo(0))
    moved = whole(site_store, 2, laid=(1, np.array([[1, 0, 100.0], [0, 1, 150], [0, 0, 1]])))
    assert np.abs(moved - pixels(rusty())[150:662, 100:868]).mean() < 3
    assert whole(site_store, 2, laid=(1, np.zeros((3, 3)))).shape == (512, 768, 3)


@pytest.mark.parametrize("way", ["imported", "streamed"])
def test_no_picture_shows_what_a_later_mask_covers(site, site_store, drone, way):
    if way == "imported":
        add(site, rusty(), options=("--view", "pier"))
    else:
        stream_in_colour(drone, rusty(), view="pier")

    def every_picture():
        with site_store.reading() as session:
            sighting, frame = session.query(SightingRow).one(), session.get(FrameRow, 1)
            return [
                *(pictures.viewer_tile(session, 1, (level, 0, 0), bool(level % 2)) for level in range(4)),
                pictures.viewer_tile(session, 1, (0, 0, 0), False, (1, np.diag([0.2, 0.2, 1]))),
                pictures.photo_thumbnail(session, 1),
                pictures.place_in_frame(session, frame, [], 900),
                *(pictures.close_up(session, sighting, (900, 700), original=each) for each in (True, False)),
            ]

    assert all(map(shows_secret, every_picture()))
    site.run("view", "set", "pier", "--bridge", "B1", "--mask", SECRET_MASK)
    assert not any(map(shows_secret, every_picture()))
    assert np.ptp(whole(site_store)[:135, :175]) <= 4
    site.run("bridge", "add", "B2")
    do(site_store, corrections.move, [1], "B2")
    assert not any(map(shows_secret, every_picture()))
