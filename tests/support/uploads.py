"""An upload as the browser makes it, without the browser."""

import hashlib
from dataclasses import dataclass

from spanwatch_cloud.actions import uploads
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.operations import uploader
from spanwatch_cloud.store.tables import UploadFileRow
from spanwatch_shared.protocol.frames import Caption


@dataclass
class Uploaded:
    sent: list[str]
    files: list[UploadFileRow]


def upload(site, store, contents, caption=None, cut_after=None, **place):
    with store.writing() as session:
        wanted, sent = uploads.begin_upload(session, OPERATOR, caption or Caption("B1"), place, list(contents)), []
        for number, path, _ in wanted[:cut_after]:
            digest = hashlib.sha256(contents[path]).digest()
            if not uploads.skip_if_stored(session, OPERATOR, site.folder, number, digest):
                uploads.make_room(site.folder, row := uploads.expected_file(session, OPERATOR, number), 1)
                uploads.path_of(site.folder, row).write_bytes(contents[path])
                row.state = "queued"
                sent.append(path)
    uploader.import_waiting(site.folder, store)
    with store.reading() as session:
        return Uploaded(sent, [session.get_one(UploadFileRow, number) for number, _, _ in wanted])
