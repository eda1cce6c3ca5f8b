"""Take the metadata out of a file, for when Pillow refuses the whole because of it."""

from spanwatch_shared.pictures import jpeg

PNG_START = b"\x89PNG\r\n\x1a\n"
_JPEG_COLOUR = (0xE0, 0xEE)  # JFIF and Adobe segments say how to read the colours


def without_metadata(content: bytes) -> bytes:
    """Strip the metadata from a PNG or a JPEG. Other formats come back as they are."""
    if content.startswith(PNG_START):
        return _png(content)
    return _jpeg(content) if content.startswith(jpeg.START) else content


def _png(content: bytes) -> bytes:
    kept, start = [PNG_START], len(PNG_START)
    while (kind := content[start + 4 : start + 8]).isalpha():
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if kind[:1].isupper():  # the chunks that a decoder needs
            kept.append(content[start:end])
        start = end
    return b"".join([*kept, content[start:]])


def _jpeg(content: bytes) -> bytes:
    kept, end = [jpeg.START], len(jpeg.START)
    for marker, start, end in jpeg.header_segments(content):
        if marker < 0xE0 or marker in _JPEG_COLOUR:
            kept.append(content[start:end])
    return b"".join([*kept, content[end:]])
