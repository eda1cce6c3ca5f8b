"""Describe a photo as a frame. Streaming, `import` and `scan` all start here."""

from spanwatch_shared.pictures.photos import Photo
from spanwatch_shared.pictures.quality import why_unusable
from spanwatch_shared.protocol.messages import Frame, FrameKey
from spanwatch_shared.signatures.crack_hash import CrackHasher
from spanwatch_shared.signatures.evidence import encode_overview
from spanwatch_shared.signatures.signing import sign


def describe(
    photo: Photo, hasher: CrackHasher, bridge: str, view: str | None = None, mm_per_px: float | None = None
) -> Frame:
    unusable = why_unusable(photo.gray, photo.thermal)
    return Frame(
        key=FrameKey(bridge, photo.sha256),
        name=photo.name,
        width=photo.gray.shape[1],
        height=photo.gray.shape[0],
        recipe=hasher.recipe,
        signatures=b"" if unusable else sign(photo.gray, hasher).tobytes(),
        overview=encode_overview(photo.gray),
        metadata=photo.metadata,
        unusable=unusable,
        view=view,
        mm_per_px=mm_per_px,
    )
