import json
import subprocess
import sys
import threading
import weakref

import cv2
import numpy as np
import onnxruntime
import pytest
from PIL import Image

from spanwatch_shared import parallel
from spanwatch_shared.errors import OutOfMemoryError
from tests.support.photos import jpeg

HUGE = 2**24


def in_onnx_runtime():
    helper = pytest.importorskip("onnx.helper")
    shape, zeros = helper.make_tensor_value_info("shape", 7, [2]), helper.make_tensor_value_info("zeros", 1, None)
    graph = helper.make_graph([helper.make_node("ConstantOfShape", ["shape"], ["zeros"])], "", [shape], [zeros])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"shape": np.array([HUGE, HUGE])})


@pytest.mark.parametrize(
    "too_much",
    [lambda: np.empty((HUGE, HUGE)), lambda: cv2.resize(np.zeros((2, 2)), (HUGE, HUGE)), in_onnx_runtime],
    ids=["numpy", "OpenCV", "ONNX Runtime"],
)
def test_running_out_of_memory_is_one_error_and_frees_the_picture(too_much):
    pictures = []

    def work(step):
        pictures.append(weakref.ref(picture := np.zeros(9)))
        return step() or len(picture)

    failed, done = (future for _, future in parallel.run_ahead(work, [too_much, int]))
    assert (type(failed.exception()), done.result()) == (OutOfMemoryError, 9)
    assert not any(picture() is not None for picture in pictures)


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(cv2.error):
        parallel.within_memory(cv2.resize, np.zeros((2, 2)), (0, 0))


def test_picture_that_was_crowded_out_is_done_alone(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    memory, taken, refused = threading.Lock(), threading.Event(), threading.Event()

    def work(name):
        if name == "large":
            with memory:
                taken.set()
                refused.wait()
        elif taken.wait() and memory.locked():
            refused.set()
            raise MemoryError
        return name

    assert [future.result() for _, future in parallel.run_ahead(work, ["large", "small"])] == ["large", "small"]


LIMITED_SCAN = """
import resource, sys
from spanwatch_shared.console import prepare_process
prepare_process()
from spanwatch_cloud.cli import commands
commands.get_command(None, "scan")
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 600_000_000,) * 2)
commands(["scan", "--json", sys.argv[1]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_scan_goes_on_after_a_picture_that_does_not_fit(tmp_path, monkeypatch):
    pytest.importorskip("sqlalchemy")
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")  # each thread's own arena would take address space
    for name in ("a.jpg", "c.jpg"):
        (tmp_path / name).write_bytes(jpeg())
    Image.new("RGB", (1, 1)).save(large := tmp_path / "b.bmp")
    content = large.read_bytes()
    large.write_bytes(content[:18] + (14_000).to_bytes(4, "little") * 2 + content[26:])
    result = subprocess.run([sys.executable, "-c", LIMITED_SCAN, tmp_path], capture_output=True, text=True)
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert (statuses, result.returncode) == (["inspected", "unreadable", "inspected"], 1)
    assert result.stderr.splitlines() == [f"{large}: {OutOfMemoryError()}"]
