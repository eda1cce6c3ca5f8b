"""What a visit's photos have inspected of a surface, and the holes that are left."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import shapely

from spanwatch_cloud.assessment.looking import Overview
from spanwatch_cloud.assessment.shapes import region_of
from spanwatch_cloud.vision.registration import corners_of, transform_points
from spanwatch_shared.arrays import Array
from spanwatch_shared.pictures.quality import Skip, skips_of
from spanwatch_shared.signatures.tiles import TILE_PX, Grid

Region: TypeAlias = shapely.Geometry

_NO_GAP = (Skip.MASKED, Skip.NOT_CONCRETE, Skip.BLANK, Skip.BLOWN)  # the last two are mostly the sky
_LEAST_HOLE_PX = 24


@dataclass(frozen=True, eq=False)
class PlacedPhoto:
    frame_id: int
    transform: Array
    """To its surface."""
    grid: Grid
    skipped: bytes
    overview: Overview | None
    """None if retention has removed it."""
    outline: Region | None = None
    """Of its pixels that have data, if not all have."""
    is_coarse: bool = False
    """It could not have shown a hairline."""
    is_rectified: bool = False
    """It is a window of an orthomosaic."""

    @cached_property
    def footprint(self) -> Region:
        whole = shapely.Polygon(corners_of((self.grid.width, self.grid.height)))
        return moved(whole if self.outline is None else self.outline, self.transform)

    @cached_property
    def inspected(self) -> Region:
        return self.footprint.difference(self.tiles_with(range(1, len(Skip)))) if any(self.skipped) else self.footprint

    def tiles_with(self, reasons: Container[int]) -> Region:
        """Give the tiles that were skipped for these reasons, on its surface."""
        chosen = np.isin(skips_of(self.skipped, len(self.grid)), [each for each in Skip if each in reasons])
        rows, columns = np.divmod(np.flatnonzero(chosen), self.grid.shape[1])
        corners = np.array([columns, rows, columns + 1, rows + 1]) * TILE_PX - 0.5
        return united([moved(shapely.coverage_union_all(shapely.box(*corners)), self.transform)])


def moved(region: Region, transform: Array) -> Region:
    return shapely.make_valid(shapely.transform(region, lambda xy: transform_points(xy, transform)), method="structure")


def outline_on_surface(outline: Array, transform: Array) -> Region:
    return region_of(transform_points(outline, transform))


def polygons_of(region: Region) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(region))
    return [each for each in parts if isinstance(each, shapely.Polygon) and not each.is_empty]


def rings_of(region: Region) -> list[list[Array]]:
    """List a region's polygons, each as its outer ring and then its holes."""
    return [[shapely.get_coordinates(ring) for ring in shapely.get_rings(each)] for each in polygons_of(region)]


def united(regions: Iterable[Region]) -> Region:
    """Unite regions. What has no area is left out, and none at all give an empty polygon."""
    polygons = [polygon for each in regions for polygon in polygons_of(each)]
    return shapely.union_all(polygons) if polygons else shapely.Polygon()


def inspected_by(photos: Sequence[PlacedPhoto]) -> Region:
    return united(each.inspected for each in photos)


def find_holes(photos: Sequence[PlacedPhoto], inspected: Region, inspected_before: Region) -> Region:
    """Find what should be flown again: gaps between photos, their spoilt parts, and what only the visit before has."""
    shown = united(each.footprint for each in photos)
    enclosed = united(shapely.Polygon(each.exterior) for each in polygons_of(shown))
    no_concrete = united(each.tiles_with(_NO_GAP) for each in photos if any(each.skipped))
    side_px = float(np.median([np.sqrt(each.footprint.area) for each in photos]))
    left_out = opened(inspected_before.difference(enclosed), side_px / 4)  # no two flights have the same edge
    gaps = shown if any(each.outline is not None for each in photos) else enclosed
    return opened(gaps.difference(inspected).difference(no_concrete), _LEAST_HOLE_PX).union(left_out)


def opened(region: Region, width_px: float) -> Region:
    """Take from a region all that is narrower than a width."""
    core = region.buffer(-width_px / 2, join_style="mitre")
    return united([core.buffer(width_px / 2, join_style="mitre").intersection(united([region]))])
