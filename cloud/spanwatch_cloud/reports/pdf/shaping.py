"""Text in any script: shaped by HarfBuzz, laid out in both directions, and drawn as outlines.

The same words lie under it unseen, so that they can be searched for and copied.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any, NamedTuple, cast

import uharfbuzz as hb
from fontTools.pens.basePen import BasePen
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable

from spanwatch_cloud.reports.pdf.fonts import FILES, REGULAR

_UNSEEN = "Unseen"
_JAPANESE, _KOREAN, _CHINESE = 0, 1, 2  # in the Noto collection
_WORDS = re.compile(
    r"[\u2e80-\u9fff\uf900-\uffef][\u3001\u3002\uff0c\uff09\u300d]?\s*|[^\s\u2e80-\u9fff\uf900-\uffef]+\s*|\s+"
)


class _Run(NamedTuple):
    font: Any
    glyphs: list[tuple[int, float, float]]
    """Each with its x and y, in ems."""
    width: float


class ShapedText(Flowable):
    def __init__(self, words: str, style: ParagraphStyle) -> None:
        super().__init__()
        self._words, self.style, self._lines = words, style, list[str]()
        self._han = (
            _JAPANESE if re.search("[\u3040-\u30ff]", words) else _KOREAN if re.search("[가-힣]", words) else _CHINESE
        )

    def wrap(self, width_pt: float, _height_pt: float) -> tuple[float, float]:
        room, used, self._lines = (width_pt - self.style.leftIndent) / self.style.fontSize, 0.0, [""]
        for word in _WORDS.findall(self._words):
            for part in [word] if self._width(word) <= room else _clusters(word):
                if used + self._width(part.rstrip()) > room and used:
                    used = 0
                    self._lines.append("")
                used, self._lines[-1] = used + self._width(part), self._lines[-1] + part
        self.width, self.height = width_pt, len(self._lines) * self.style.leading
        return self.width, self.height

    def draw(self) -> None:
        canvas, size = self.canv, self.style.fontSize
        canvas.setFillColor(self.style.textColor)
        for number, line in enumerate(map(str.strip, self._lines)):
            x, y, path = self.style.leftIndent, self.height - size - number * self.style.leading, canvas.beginPath()
            unseen = canvas.beginText(x, y)
            unseen.setFont(_unseen_font(line), size)
            unseen.setTextRenderMode(3)
            unseen.textOut(line)
            unseen.setTextRenderMode(0)
            canvas.drawText(unseen)
            path.moveTo(x, y)
            for run in self._runs(line):
                for glyph, across, up in run.glyphs:
                    run.font.draw_glyph_with_pen(
                        glyph, _Pen(path, x + across * size, y + up * size, size / run.font.face.upem)
                    )
                x += run.width * size
            canvas.drawPath(path, stroke=0, fill=1, fillMode=1)

    def _width(self, text: str) -> float:
        return sum(run.width for run in self._runs(text))

    def _runs(self, text: str) -> Iterator[_Run]:
        """From left to right on the page."""
        for is_backward, part in _in_visual_order(text):
            clusters = groupby(_clusters(part), lambda each: _font_for(each[0], self.style.fontName, self._han))
            pieces = [(font, "".join(same)) for font, same in clusters]
            for font, piece in pieces[:: -1 if is_backward else 1]:
                if font:
                    yield _shaped(font, piece, is_backward)
                else:  # so that names never look alike
                    yield _shaped(_from_file(str(FILES[REGULAR])), "".join(f"[U+{ord(c):04X}]" for c in piece), False)


class _Pen(BasePen):  # type: ignore[misc]
    def __init__(self, path: Any, x: float, y: float, scale: float) -> None:
        super().__init__()
        self._path, self._origin, self._scale = path, (x, y), scale

    def _at(self, *points: Any) -> list[float]:
        return [start + n * self._scale for point in points for start, n in zip(self._origin, point, strict=True)]

    def _moveTo(self, point: Any) -> None:
        self._path.moveTo(*self._at(point))

    def _lineTo(self, point: Any) -> None:
        self._path.lineTo(*self._at(point))

    def _curveToOne(self, *points: Any) -> None:
        self._path.curveTo(*self._at(*points))


def _clusters(text: str) -> list[str]:
    """Letters, each with the marks and joiners that follow it."""
    clusters = list[str]()
    for each in text:
        if clusters and unicodedata.category(each) in ("Mn", "Mc", "Me", "Cf"):
            clusters[-1] += each
        else:
            clusters.append(each)
    return clusters


def _in_visual_order(text: str) -> Iterator[tuple[bool, str]]:
    """Runs of a line that reads from left to right. Within a right-to-left stretch, numbers keep their order."""
    codes = {"R": "R", "AL": "R", "L": "L", "EN": "1", "AN": "1", "NSM": "m", "CS": ".", "ES": "."}
    kinds, done = "".join(codes.get(unicodedata.bidirectional(each), " ") for each in text), 0
    for stretch in re.finditer("R([^L]*[R1])?m*", kinds):
        yield False, text[done : stretch.start()]
        for part in reversed(list(re.compile(r"1(\.?1)*|[^1]+").finditer(kinds, *stretch.span()))):
            yield part[0][0] != "1", text[slice(*part.span())]
        done = stretch.end()
    yield False, text[done:]


def _shaped(font: Any, text: str, is_backward: bool) -> _Run:
    buffer, glyphs, x, em = hb.Buffer(), [], 0, font.face.upem
    buffer.add_str(text)
    buffer.guess_segment_properties()
    buffer.direction = "rtl" if is_backward else "ltr"
    hb.shape(font, buffer)
    for info, place in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
        glyphs.append((info.codepoint, (x + place.x_offset) / em, place.y_offset / em))
        x += place.x_advance
    return _Run(font, glyphs, x / em)


@cache
def _font_for(character: str, name: str, han: int) -> Any:
    return next((font for font in _fonts(name, han) if font.get_nominal_glyph(ord(character))), None)


def _fonts(name: str, han: int) -> Iterator[Any]:
    """Those that are shipped, and then the machine's own."""
    from matplotlib.font_manager import findSystemFonts

    yield _from_file(str(FILES[name]))
    yield _fira(name != REGULAR)
    yield _from_file(str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"), han)
    yield from map(
        _from_file, sorted(findSystemFonts(), key=lambda path: ("Regular" not in path, "Sans" not in path, path))
    )


@cache
def _from_file(path: str, index: int = 0) -> Any:
    return hb.Font(hb.Face(hb.Blob.from_file_path(path), index))


@cache
def _fira(is_bold: bool) -> Any:
    from pymupdf_fonts import myfont

    return hb.Font(hb.Face(myfont("figbo" if is_bold else "figo")))


def _unseen_font(text: str) -> str:
    """A font that has every character of a text, as a space."""
    if _UNSEEN not in pdfmetrics.getRegisteredFontNames():
        (font := TTFont(_UNSEEN, str(FILES[REGULAR]))).face.name = _UNSEEN.encode()
        pdfmetrics.registerFont(font)
    glyphs = cast(Any, pdfmetrics.getFont(_UNSEEN)).face.charToGlyph
    glyphs.update({ord(each): glyphs[ord(" ")] for each in text if ord(each) not in glyphs})
    return _UNSEEN
