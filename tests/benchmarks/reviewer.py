"""A site whose reviewer knows the true labels."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
from sqlalchemy import select

from spanwatch_cloud.actions import tiles, verdicts
from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.models import use_model
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.queries import review
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.tables import FrameRow, SightingRow
from spanwatch_cloud.training.labelled import UNLABELLED
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from spanwatch_shared.signatures.tiles import grid_of
from tests.support.actions import do


def turned(labelled, turn):
    """The picture and its tiles' labels, in one of eight mirror images. Its sides must be whole tiles."""

    def apply(array):
        array = array.T if turn & 4 else array
        return np.ascontiguousarray(array[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1])

    gray = labelled.photo.gray
    return apply(gray), apply(labelled.labels.reshape(grid_of(gray).shape)).ravel()


def make_site(path, model, photos, turn=0, view_of=lambda name: None):
    """Imports them, and returns each one's labels by its name."""
    labels = {}
    with closing(open_store(DataFolder(path))) as store:
        with store.writing() as session:
            add_bridge(session, OPERATOR, "site")
            use_model(session, OPERATOR, model)
        for each in photos:
            gray, labels[name := f"{Path(each.photo.name).stem}.png"] = turned(each, turn)
            shot = Shot(Path(name), made=cv2.imencode(".png", gray, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tobytes())
            list(import_photos(store, OPERATOR, [shot], Caption("site", view=view_of(each.photo.name)), {}))
    return labels


@contextmanager
def copy_of(path):
    shutil.copytree(path, copy := path.with_name("copy"))
    with closing(open_store(DataFolder(copy))) as store:
        yield store
    shutil.rmtree(copy)


def play(store, labels, rng, shuffled=False, wrong=0.0):
    """Gives one verdict for each step, in the review page's order or with the findings shuffled."""

    def kind(truths):
        if truths.max() < 1 and UNLABELLED in truths:
            return "unsure"
        return "crack" if (truths.max() == 1) != (rng.random() < wrong) else "not-crack"

    done = 0
    while True:
        with store.reading() as session:
            findings = review.to_review(session, Preferences(), None, 10_000 if shuffled else 1)
            if audit := (not findings or review.audit_is_due(done)) and review.next_audit(session, None):
                tiles.record_tile_verdict(
                    store, OPERATOR, audit.frame_id, audit.tile, kind(labels[audit.photo_name][[audit.tile]])
                )
            elif findings:
                finding = findings[rng.integers(len(findings))]
                shown = session.get_one(SightingRow, finding.shown)
                do(store, verdicts.record_verdict, finding.id, kind(labels[shown.frame.name][shown.tiles]))
            else:
                return
        yield (done := done + 1)


def judge_other_tiles(store, labels, rng, most):
    """As on the Photo page, where the review page has run out. Returns how many."""
    with store.reading() as session:
        frames = session.scalars(select(FrameRow).where(FrameRow.unusable.is_(None)).order_by(FrameRow.id)).all()
    places = [(frame, tile) for frame in frames for tile in np.flatnonzero(labels[frame.name] >= 0).tolist()]
    done = 0
    for frame, tile in (places[index] for index in rng.permutation(len(places))):
        with store.reading() as session:
            free = done < most and not any(tile in each.tiles for each in sightings_in(session, frame.id))
        if free:
            tiles.record_tile_verdict(store, OPERATOR, frame.id, tile, ("not-crack", "crack")[labels[frame.name][tile]])
            done += 1
    return done
