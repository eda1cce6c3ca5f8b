"""GeoTIFFs as photogrammetry programs write them."""

import numpy as np
import rasterio
from rasterio.transform import Affine

EAST, NORTH = 500_000, 5_000_000


def write_orthomosaic(path, picture, alpha=None, pixel=0.00023, origin=(EAST, NORTH), **options):
    """Write gray or BGR pixels, by default tiled and in UTM zone 33."""
    planes = picture[None] if picture.ndim == 2 else picture.transpose(2, 0, 1)[::-1]
    planes = planes if alpha is None else np.concatenate([planes, alpha[None]])
    profile = {
        "driver": "GTiff",
        "crs": "EPSG:32633",
        "transform": Affine(pixel, 0, origin[0], 0, -pixel, origin[1]),
        "tiled": True,
    }
    profile |= {"compress": "deflate", "zlevel": 1, "count": len(planes), "dtype": planes.dtype} | options
    profile |= {"alpha": "yes"} if alpha is not None else {}
    with rasterio.open(path, "w", width=planes.shape[2], height=planes.shape[1], **profile) as file:
        file.write(planes)
    return path
