"""Read an orthomosaic, a GeoTIFF or any very large TIFF, as overlapping windows. Each is then treated as a photo."""

import errno
import hashlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from spanwatch_cloud.scanning.raster import CELL_PX, WindowPixels, filled, read_windows
from spanwatch_cloud.vision.registration import to_overview, transform_points
from spanwatch_shared.arrays import Array
from spanwatch_shared.console import is_our_process
from spanwatch_shared.errors import UnreadableError, memory_guard
from spanwatch_shared.memory import return_large_blocks_at_once
from spanwatch_shared.pictures.colour import CHROMA_STEP_PX, in_colour
from spanwatch_shared.pictures.metadata import Metadata
from spanwatch_shared.pictures.photos import MAX_PIXELS, MAX_SIDE_PX, PILLOW_ERRORS, Photo, check_file, open_picture
from spanwatch_shared.pictures.shots import Shot, shots_in
from spanwatch_shared.pictures.video_clock import VideoClock
from spanwatch_shared.signatures.tiles import Box, Grid

MAX_MOSAIC_PIXELS, MAX_MOSAIC_SIDE_PX = 20 * 10**9, 2_000_000
OVERLAP_PX = 128
_WINDOW_PX = 4096
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GEO_TAGS = (33550, 33922, 34264, 34735)  # pixel size, tie points, transformation and keys
_MOST_BLOCK_PIXELS = 70_000_000
_SQUARE_WITHIN, _PIXEL_MM = 0.02, (0.005, 1000)
_ABSENT_BELOW = 0.35  # of a tile's pixels
_KEPT_QUALITY = 92
_EARTH_CENTRED, _WGS84 = "EPSG:4978", "EPSG:4326"


class Orthomosaic(NamedTuple):
    id: str
    size: tuple[int, int]
    pixel_mm: float | None
    crs: str | None
    """As WKT. None unless it is tied to the earth."""
    to_crs: Array
    """(3, 3), from its pixels."""

    def metadata(self, box: Box) -> Metadata:
        """Give the scale, and the position of the middle of a part."""
        if not self.crs:
            return Metadata(pixel_mm=self.pixel_mm)
        longitude, latitude = _located(
            self.crs, self.to_crs, np.array([np.add(box[:2], np.divide(box[2:], 2))]), _WGS84
        )[0, :2]
        return Metadata(
            latitude=round(float(latitude), 7), longitude=round(float(longitude), 7), pixel_mm=self.pixel_mm
        )


@dataclass(frozen=True, kw_only=True)
class WindowShot(Shot):
    mosaic: Orthomosaic
    box: Box
    core: tuple[float, float, float, float]
    """Left, top, right and bottom in the mosaic, of the part that no other window has nearer to its middle."""
    pixels: WindowPixels = field(repr=False, compare=False)

    @property
    def part(self) -> str:
        return f"#x={self.box.x},y={self.box.y}"

    @property
    def outline(self) -> shapely.Geometry | None:
        """Of its pixels that have data. None if all have."""
        if (valid := self.pixels.valid() > 127).all():
            return None
        contours = cv2.findContours(valid.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        from_cells = np.linalg.inv(to_overview(valid, self.box[2:]))
        rings = (shapely.Polygon(transform_points(each[:, 0], from_cells)) for each in contours if len(each) > 2)
        region = shapely.Polygon()
        for ring in rings:
            if ring.area > CELL_PX**2 * 16:
                region = region.symmetric_difference(
                    shapely.make_valid(ring.simplify(CHROMA_STEP_PX), method="structure")
                )
        return region.buffer(CHROMA_STEP_PX / 2, join_style="mitre")

    def photo(self) -> Photo:
        """Give its pixels as a photo with no file. `with_file` makes that."""
        gray, chroma, valid, absent = self.pixels.gray(), self.pixels.chroma(), self.pixels.valid(), None
        if valid.min() < 255:
            cells = np.array(Grid(*self.box[2:]).boxes) // CHROMA_STEP_PX
            absent = np.array(
                [valid[y : y + h + 1, x : x + w + 1].mean() < 255 * _ABSENT_BELOW for x, y, w, h in cells]
            )
            gray, chroma = filled(gray, valid), None if chroma is None else filled(chroma, valid)
        return Photo(self.name, b"", b"", gray, self.mosaic.metadata(self.box), False, chroma, absent)


def with_file(photo: Photo, shot: WindowShot) -> Photo:
    """Give a window the JPEG that is kept as its original. The file is marked, so that no two windows have one hash."""
    picture = photo.gray if photo.chroma is None else in_colour(photo.gray, photo.chroma)
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _KEPT_QUALITY])[1].tobytes()
    mark = f"{shot.mosaic.id}{shot.part}".encode()
    content = jpeg[:2] + b"\xff\xfe" + (len(mark) + 2).to_bytes(2) + mark + jpeg[2:]
    return replace(photo, content=content, sha256=hashlib.sha256(content).digest())


def shots_and_windows(
    paths: Iterable[Path], video_clock: VideoClock | None = None, known_as: Mapping[Path, str] | None = None
) -> Iterator[Shot]:
    """Yield what `shots_in` does, but for an orthomosaic its windows that have data."""
    for path in paths:
        if not is_orthomosaic(path):
            yield from shots_in([path], video_clock, known_as)
            continue
        whole = Shot(path, known_as=(known_as or {}).get(path))
        try:
            with memory_guard():
                yield from _windows(whole)
        except Exception as error:  # GDAL's errors have no common base, and one file must never stop the others
            yield replace(whole, made=_explained(error, whole))


def _explained(error: Exception, whole: Shot) -> UnreadableError:
    if isinstance(error, UnreadableError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return UnreadableError(f"there is no room for its windows in {gettempdir()}; set TMPDIR to a larger disk")
    cause = " ".join(str(error.__cause__ or error).replace(str(whole.path), whole.name).split())
    return UnreadableError(f"the orthomosaic is cut off or damaged ({cause})")


def is_orthomosaic(path: Path) -> bool:
    """Tell whether a file is a TIFF with a georeference, or too large or too unusual to be a photo."""
    with suppress(UnreadableError, OSError):
        check_file(path)
        with path.open("rb") as file:
            if file.read(4) not in _TIFF_STARTS or path.suffix.lower() not in (".tif", ".tiff"):
                return False
            try:
                with closing(open_picture(file)) as image:
                    is_large = image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE_PX
                    is_placed = any(tag in image.getexif() for tag in _GEO_TAGS)
            except PILLOW_ERRORS:
                return True
        return is_large or is_placed or any(path.with_suffix(each).exists() for each in (".tfw", ".TFW"))
    return False


def _windows(whole: Shot) -> Iterator[WindowShot]:
    import rasterio

    if is_our_process():
        return_large_blocks_at_once()
    # Only as a TIFF, since other formats can name further files and addresses.
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        source = rasterio.open(whole.path.absolute(), driver="GTiff")
    with source:
        mosaic, found = _described(source, whole.path), False
        across, down = (_spans(side) for side in mosaic.size)
        # A strip is as wide as the mosaic, so all the windows of a row are cut from one reading of it.
        groups = [across] if source.block_shapes[0][1] > _WINDOW_PX else [[each] for each in across]
        for row, columns in product(down, groups):
            boxes = [Box(column.start, row.start, column.size, row.size) for column in columns]
            for column, box, pixels in zip(columns, boxes, read_windows(source, boxes), strict=True):
                if (pixels.valid() > 127).any():
                    found, core = True, (column.core[0], row.core[0], column.core[1], row.core[1])
                    yield WindowShot(
                        whole.path, known_as=whole.known_as, mosaic=mosaic, box=box, core=core, pixels=pixels
                    )
    if not found:
        raise UnreadableError("the orthomosaic has no data: all of it is transparent")


def _described(source: Any, path: Path) -> Orthomosaic:
    size = source.width, source.height
    if size[0] * size[1] > MAX_MOSAIC_PIXELS or max(size) > MAX_MOSAIC_SIDE_PX:
        limit = f"{MAX_MOSAIC_PIXELS // 10**9} gigapixels and {MAX_MOSAIC_SIDE_PX:,} px a side"
        raise UnreadableError(f"{size[0]} × {size[1]} px is past the limit of {limit}")
    if source.dtypes[0] not in ("uint8", "uint16"):
        raise UnreadableError(
            f"its pixels are {source.dtypes[0]}, as in a height model; give the 8 or 16-bit orthophoto"
        )
    if np.prod(source.block_shapes[0]) > _MOST_BLOCK_PIXELS:
        raise UnreadableError("it is stored in blocks too large to read in parts; save it tiled")
    to_crs = np.reshape(source.transform, (3, 3)) @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
    crs = None if source.transform.is_identity else source.crs
    on_earth = crs.to_wkt() if crs and (crs.is_geographic or crs.is_projected) else None
    pixel_mm = _pixel_mm(crs, on_earth, to_crs, size) if crs else None
    with path.open("rb") as file:
        digest = hashlib.sha256(f"{path.stat().st_size} {to_crs.tolist()}".encode())
        for share in np.linspace(0, 0.999, 16):
            file.seek(int(share * path.stat().st_size))
            digest.update(file.read(65536))
    return Orthomosaic(digest.hexdigest()[:24], size, pixel_mm, on_earth, to_crs)


def _pixel_mm(crs: Any, on_earth: str | None, to_crs: Array, size: tuple[int, int]) -> float:
    """On the ground, whether the CRS counts in feet, in degrees or in the stretched metres of a web map."""
    points = np.divide(size, 2) + np.array([[0, 0], [1000, 0], [0, 1000]])
    try:
        metres = (
            _located(on_earth, to_crs, points, _EARTH_CENTRED)
            if on_earth
            else transform_points(points, to_crs) * crs.units_factor[1]
        )
    except Exception as error:
        raise UnreadableError(f"its CRS cannot be used: its coordinates lie outside it ({error})") from error
    across, down = metres[1:] - metres[0]
    sides = np.linalg.norm([across, down], axis=1)
    if not _PIXEL_MM[0] <= sides.min() <= sides.max() <= _PIXEL_MM[1]:
        raise UnreadableError(f"its CRS cannot be used: it would make a pixel {sides.max():.3g} mm wide")
    if np.ptp(sides) > _SQUARE_WITHIN * sides.max() or abs(across @ down) > _SQUARE_WITHIN * sides.prod():
        raise UnreadableError(
            f"its CRS cannot be used: its pixels are {sides[0]:.3g} by {sides[1]:.3g} mm on the ground, not square; "
            "export it in a projected CRS, such as UTM"
        )
    # A projection for surveys is true to a thousandth, and its own figure is the one that people know.
    nominal = 1000 * np.sqrt(abs(np.linalg.det(to_crs))) * (crs.linear_units_factor[1] if crs.is_projected else 0)
    return float(f"{nominal if abs(nominal / sides.mean() - 1) < 0.002 else sides.mean():.5g}")


def _located(crs: str, to_crs: Array, xy: Array, target: str) -> Array:
    from rasterio.warp import transform

    return np.transpose(transform(crs, target, *transform_points(xy, to_crs).T, np.zeros(len(xy))))


class _Span(NamedTuple):
    start: int
    size: int
    core: tuple[float, float]


def _spans(side_px: int) -> list[_Span]:
    """Windows of about one size, so that none is a sliver."""
    number = max(1, -(-(side_px - OVERLAP_PX) // (_WINDOW_PX - OVERLAP_PX)))
    starts = [(side_px - OVERLAP_PX) * index // number // CELL_PX * CELL_PX for index in range(number)]
    ends, seams = [*(each + OVERLAP_PX for each in starts[1:]), side_px], [each + OVERLAP_PX / 2 for each in starts[1:]]
    cores = zip([-1, *seams], [*seams, side_px], strict=True)
    return [_Span(start, end - start, core) for start, end, core in zip(starts, ends, cores, strict=True)]
