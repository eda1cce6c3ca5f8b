"""The report's fonts, and which text they can print as it is."""

import threading
import unicodedata
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
FILES = {name: Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf") for name in (REGULAR, BOLD)}

ONE_AT_A_TIME = threading.Lock()
"""Documents share reportlab's fonts, which keep a read position while they are embedded."""


def _register() -> frozenset[str]:
    """Returns the characters that both weights have, and that stand each by itself, from left to right."""
    regular, bold = (TTFont(name, str(path)) for name, path in FILES.items())
    for font in (regular, bold):
        pdfmetrics.registerFont(font)
    both = map(chr, regular.face.charToGlyph.keys() & bold.face.charToGlyph.keys())
    return frozenset(each for each in both if unicodedata.bidirectional(each) not in ("R", "AL", "AN", "NSM"))


_PLAIN = _register()


def printable(text: str) -> str:
    """Make text one line. Joiners stay, since some scripts need them."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)


def is_plain(text: str) -> bool:
    return text.isascii() or _PLAIN.issuperset(text)


def markup(text: str) -> str:
    """Escape plain text for reportlab."""
    return escape(printable(text))
