"""Our scripts, and Leaflet's from its Python package."""

from pathlib import Path

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from xstatic.pkg import leaflet

ASSETS = Path(__file__).parents[1] / "assets"
PREFIXES = ("/assets/", "/leaflet/")


def routes() -> list[Mount]:
    return [
        Mount(at[:-1], StaticFiles(directory=folder))
        for at, folder in zip(PREFIXES, (ASSETS, leaflet.BASE_DIR), strict=True)
    ]
