"""What a cracked 16.5 MP photo costs through each interface. `python -m tests.benchmarks.doors DATA [PART…]`.

Times are CPU, with start-up taken out, against the bare gray decode of the same photos in the same run. The peer
networks need the `train` extra.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

import spanwatch
from spanwatch_edge.bench import bare_decode
from spanwatch_shared.signatures.crack_hash import contrast
from spanwatch_shared.signatures.tiles import cut_tile, grid_of
from tests.benchmarks.speed import peer_ms
from tests.support.services import Postgres
from tests.support.site import Site

WARM = 3


def run(*arguments, cores=None, module="spanwatch_cloud"):
    """A program's wall and CPU seconds."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    pinned = ["taskset", "-c", cores] if cores else []
    subprocess.run([*pinned, sys.executable, "-m", module, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter() - began, sum(after[:2]) - sum(before[:2])])


def cpu_s(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf(
        "SC_CLK_TCK"
    )


class Doors:
    def __init__(self, data, scratch):
        self.data, self.scratch = data, scratch
        self.photos = sorted((data / "sdnet/test").glob("*.jpg"))
        self.warm = sorted((data / "sdnet/train").glob("*.jpg"))[:: 81 // WARM][:WARM]
        contents = [each.read_bytes() for each in self.photos]
        self.decode_s = statistics.median(self._cpu(lambda: list(map(bare_decode, contents))) for _ in range(3)) / len(
            contents
        )
        print(f"bare gray decode: {1000 * self.decode_s:.1f} ms")

    def say(self, what, seconds):
        print(f"{what}: {1000 * seconds:.0f} ms, {seconds / self.decode_s:.1f} × decode", flush=True)

    def site(self, **settings):
        return closing(Site(Path(tempfile.mkdtemp(dir=self.scratch)), **settings))

    def command(self, name, photos, cores=None):
        with self.site() as site:
            return run(
                name,
                *photos,
                *(("--bridge", "B1") if name == "import" else ()),
                "--data",
                site.folder.path,
                cores=cores,
            )

    def commands(self):
        for name in ("scan", "import"):
            spent = [
                np.median(
                    [
                        self.command(name, self.warm + self.photos, c) - self.command(name, self.warm, c)
                        for _ in range(3)
                    ],
                    axis=0,
                )
                for c in ("0", "0,1")
            ]
            self.say(name, spent[0][1] / len(self.photos))
            print(f"{name} on two cores: {spent[0][0] / spent[1][0]:.2f} times as fast as on one")

    def python(self):
        spanwatch.scan(self.warm[0])
        self.say(
            "spanwatch.scan", (usual := self._cpu(lambda: list(map(spanwatch.scan, self.photos))) / len(self.photos))
        )
        crazed = cv2.imread(str(self.data / "bridges/photos/bridge-0582.jpg"))
        cv2.imwrite(
            str(path := self.scratch / "crazed.jpg"),
            np.pad(crazed, ((0, 3584), (0, 4608), (0, 0)), "symmetric")[:3584, :4608],
        )
        print(
            f"a photo full of map cracking: {self._cpu(lambda: spanwatch.scan(path)) / usual:.1f} times an ordinary one"
        )

    def streaming(self):
        with self.site() as site:
            server, config = site.serve("--no-dashboard"), site.add_device()
            agent = "run", "--config", config, "--once", "--spool", site.root / "spool"
            idle = run(*agent, *self.warm, module="spanwatch_edge")[1]
            before = sum(map(cpu_s, workers := server.children()))
            spent = run(*agent, *self.photos, module="spanwatch_edge")[1]
            self.say("the whole agent", (spent - idle) / (len(self.photos) - WARM))
            self.say("the worker, with its broker", (sum(map(cpu_s, workers)) - before) / len(self.photos))

    def workers(self):
        """Photos of two bridges wait in spools, so that the agents take little of the two cores."""
        with closing(Postgres()) as postgres:
            times = [self._drain(postgres, number) for number in (1, 2)]
        print(
            f"two workers on PostgreSQL: {times[0] / times[1]:.2f} times as fast as one, by the busier one's CPU time"
        )

    def _drain(self, postgres, number):
        with self.site(database_url=postgres.new_database()) as site:
            server, photos = site.serve("--no-dashboard"), sorted((self.data / "sdnet/train").glob("*.jpg"))[:40]
            others = [site.worker() for _ in range(number - 1)]
            site.deliver(config := site.add_device(), *self.photos[:4])
            pids = [max(server.children(), key=cpu_s), *(each.popen.pid for each in others)]
            before, began = np.array(list(map(cpu_s, pids))), time.perf_counter()
            site.deliver(config, *photos)
            spent = np.array(list(map(cpu_s, pids))) - before
            print(f"{number}: {time.perf_counter() - began:.1f} s beside the agent; workers' CPU {spent.round(1)} s")
            return spent.max()

    def starting(self):
        with self.site() as site:
            for arguments in (["--version"], ["--help"], ["status", "--data", site.folder.path]):
                print(f"{arguments[0]}: {statistics.median(run(*arguments)[0] for _ in range(5)):.2f} s")

    def peers(self):
        if not find_spec("torch"):
            return print("the peer networks need the train extra")
        from tests.benchmarks.peers import ResNet18, mobilenet_v3_small

        gray = cv2.imread(str(self.photos[0]), cv2.IMREAD_GRAYSCALE)
        tiles = np.stack([contrast(cut_tile(gray, box)) for box in grid_of(gray).boxes])
        for name, network in {"MobileNetV3-small": mobilenet_v3_small(), "ResNet-18": ResNet18()}.items():
            self.say(f"{name}, on ready tiles", peer_ms(network, tiles) / 1000)
        return None

    @staticmethod
    def _cpu(work):
        began = time.process_time()
        work()
        return time.process_time() - began


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        doors = Doors(Path(sys.argv[1]), Path(folder))
        for part in sys.argv[2:] or ("streaming", "commands", "python", "workers", "starting", "peers"):
            getattr(doors, part)()
