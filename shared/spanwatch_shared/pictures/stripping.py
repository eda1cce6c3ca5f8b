"""Take the metadata out of a file, for when Pillow refuses the whole because of it."""

_PNG_START = b"\x89PNG\r\n\x1a\n"
_JPEG_COLOUR = (0xE0, 0xEE)  # JFIF and Adobe segments say how to read the colours
_JPEG_SCAN = 0xDA
_MAX_PARTS = 1000


def without_metadata(content: bytes) -> bytes:
    """Other formats come back as they are."""
    if content.startswith(_PNG_START):
        return _png(content)
    return _jpeg(content) if content.startswith(b"\xff\xd8") else content


def _png(content: bytes) -> bytes:
    kept, start = [_PNG_START], len(_PNG_START)
    while (kind := content[start + 4 : start + 8]).isalpha():
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if kind[:1].isupper():  # the chunks that a decoder needs
            kept.append(content[start:end])
        start = end
    return b"".join([*kept, content[start:]])


def _jpeg(content: bytes) -> bytes:
    kept, start = [content[:2]], 2
    for _ in range(_MAX_PARTS):
        if len(head := content[start : start + 4]) < 4 or head[0] != 0xFF or head[1] == _JPEG_SCAN:
            break
        end = start + 2 + int.from_bytes(head[2:])
        if head[1] < 0xE0 or head[1] in _JPEG_COLOUR:
            kept.append(content[start:end])
        start = end
    return b"".join([*kept, content[start:]])
