"""Fonts, and any text as markup that prints just that text."""

import threading
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
_CHINESE, _JAPANESE, _KOREAN = "STSong-Light", "HeiseiKakuGo-W5", "HYGothic-Medium"
"""These are not embedded: the reader's viewer supplies them."""
_KANA = range(0x3040, 0x3100), range(0xFF66, 0xFFA0)
_HANGUL = range(0x3130, 0x3190), range(0xAC00, 0xD7A4)
_HAN = range(0x3000, 0x3040), range(0x3200, 0xA000), range(0xF900, 0xFB00), range(0xFF00, 0xFFF0)

ONE_AT_A_TIME = threading.Lock()
"""Documents share reportlab's fonts, which keep a read position while they are embedded."""


def _register() -> frozenset[int]:
    """Returns the characters that both weights have."""
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    regular, bold = (TTFont(name, str(folder / f"{name}.ttf")) for name in (REGULAR, BOLD))
    for font in (regular, bold, *map(UnicodeCIDFont, (_CHINESE, _JAPANESE, _KOREAN))):
        pdfmetrics.registerFont(font)
    return frozenset(regular.face.charToGlyph) & frozenset(bold.face.charToGlyph)


_COVERED = _register()


def markup(text: str) -> str:
    """Escape text for reportlab. A character that no font has becomes its code point, so names never look alike."""
    text = "".join(each if each.isprintable() else " " for each in text)
    han = _JAPANESE if any(_within(each, _KANA) for each in text) else _CHINESE
    parts = []
    for font, run in groupby(text, lambda each: _font_for(each, han)):
        letters = escape("".join(each if font else f"[U+{ord(each):04X}]" for each in run))
        parts.append(letters if font in (REGULAR, None) else f'<font name="{font}">{letters}</font>')
    return "".join(parts)


def _font_for(character: str, han: str) -> str | None:
    if ord(character) in _COVERED:
        return REGULAR
    fonts = (_JAPANESE, _KANA), (_KOREAN, _HANGUL), (han, _HAN)
    return next((font for font, blocks in fonts if _within(character, blocks)), None)


def _within(character: str, blocks: tuple[range, ...]) -> bool:
    return any(ord(character) in block for block in blocks)
