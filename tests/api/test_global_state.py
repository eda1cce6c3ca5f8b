import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from spanwatch_shared.pictures.photos import decode, open_picture
from tests.support.photos import jpeg

SCRIPT = """
import logging, os, subprocess, sys, warnings
import spanwatch
assert not {"numpy", "PIL", "onnxruntime", "sqlalchemy"} & set(sys.modules)

# What these do when they load is their own doing.
import cv2, scipy.ndimage, scipy.sparse.csgraph, scipy.spatial, scipy.special
from PIL import Image
Image.init()

def state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {name: each.level for name, each in loggers.items() if getattr(each, "level", 0)}
    inherited = sorted(subprocess.check_output("/usr/bin/env").splitlines())
    pillow = Image.MAX_IMAGE_PIXELS, dict(Image.OPEN), dict(Image.SAVE)
    return dict(os.environ), inherited, warnings.filters[:], levels, logging.root.handlers[:], pillow

before = state()
assert [spanwatch.scan(path).status for path in sys.argv[1:]] == ["inspected"] * 2
assert state() == before, [pair for pair in zip(before, state()) if pair[0] != pair[1]]
assert not {"sqlalchemy", "streamlit", "sklearn", "pandas"} & set(sys.modules)
"""


def saved(kind, **options):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    Image.open(io.BytesIO(jpeg(0, 1, 512, 300))).convert("RGB").save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def test_importing_and_scanning_leave_the_process_and_the_home_folder_alone(tmp_path):
    """With its telemetry on, ONNX Runtime would keep an identifier under the home folder."""
    (home := tmp_path / "user").mkdir()
    for kind in (kinds := ("JPEG", "HEIF")):
        (tmp_path / kind).write_bytes(saved(kind))
    script = f"import sys; sys.path[:] = {sys.path!r}{SCRIPT}"
    done = subprocess.run(
        [sys.executable, "-c", script, *kinds], cwd=tmp_path, env={"HOME": str(home)}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert list(home.iterdir()) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {}) for kind in ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF")), ("TIFF", {"compression": "tiff_lzw"})],
)
def test_pillows_limit_holds_for_the_caller_and_not_for_our_photos(monkeypatch, kind, options):
    """A limit of 100 px stands to these photos as Pillow's own does to one of 200 MP."""
    content = saved(kind, **options)
    expected = decode("", content).gray
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert np.array_equal(decode("", content).gray, expected)
    assert open_picture(io.BytesIO(content)).convert("RGB").size == (512, 300)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))
