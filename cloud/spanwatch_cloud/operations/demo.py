"""Everything at once, in a scratch folder."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.devices import add_device, device_file_text
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.actions.signing_in import first_admin_link
from spanwatch_cloud.drawing.concrete import as_jpeg, draw_concrete
from spanwatch_cloud.operations.children import Child, python_module
from spanwatch_cloud.operations.server import Parts, free_port, only_server, serving
from spanwatch_cloud.settings import DataFolder, Settings
from spanwatch_cloud.store.database import Store, open_store
from spanwatch_cloud.store.status import read_status
from spanwatch_shared.console import count
from spanwatch_shared.private_files import make_private_folder, write_private

# id → (name, the number of cracks in each photo)
_DRAWN = {
    "demo-1": ("Drawn viaduct", (2, 1, 0, 2)),
    "demo-2": ("Drawn overpass", (0, 1, 0)),
    "demo-3": ("Drawn footbridge", (0, 0)),
}


def run_demo(photos: Sequence[Path], http_port: int | None, stop: threading.Event, say: Callable[[str], None]) -> None:
    """Until `stop` is set."""
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="spanwatch-demo-")))
        folder = DataFolder(make_private_folder(scratch / "data"))
        folder.save(settings := Settings(mqtt_port=free_port(), http_port=http_port or free_port(Settings().http_port)))
        store = cleanup.enter_context(closing(open_store(folder)))
        if not photos:
            say("No photos were given, so the demo draws its own concrete. None of it is a real bridge.")
        sources = {"demo": ("Your photos", list(photos))} if photos else _draw(scratch)
        commands = [_enrol(store, folder, scratch, bridge, *source) for bridge, source in sources.items()]
        cleanup.enter_context(only_server(folder))
        server = cleanup.enter_context(serving(folder, store, Parts(), stop))
        agents = [Child("the agent", command) for command in commands]
        for agent in agents:
            cleanup.callback(agent.stop)
        with store.writing() as session:
            say(f"ready: sign in with this link, which works once: {first_admin_link(session, settings.dashboard_url)}")
        while any(agent.running for agent in agents) and not stop.wait(0.2):
            server.step()
        if not stop.is_set():
            with store.reading() as session:
                status = read_status(session)
            say(
                f"{count(status.frames_complete, 'photo')} streamed in {status.bytes_received / 1e6:.1f} MB; "
                f"{count(status.findings, 'finding')}. Ctrl-C ends the demo and removes its data."
            )
        server.run(stop)


def _draw(scratch: Path) -> dict[str, tuple[str, list[Path]]]:
    for number, (bridge, (_, photos)) in enumerate(_DRAWN.items()):
        (scratch / bridge).mkdir()
        for index, cracks in enumerate(photos, 1):
            gray = draw_concrete(10 * number + index, 2048, 1536, cracks)
            (scratch / bridge / f"drawn-{index}.jpg").write_bytes(as_jpeg(gray))
    return {bridge: (name, [scratch / bridge]) for bridge, (name, _) in _DRAWN.items()}


def _enrol(store: Store, folder: DataFolder, scratch: Path, bridge: str, name: str, photos: list[Path]) -> list[str]:
    """Returns the command of the bridge's agent."""
    config = scratch / f"{bridge}.toml"
    with store.writing() as session:
        add_bridge(session, OPERATOR, bridge, name)
        write_private(config, device_file_text(add_device(session, OPERATOR, folder, f"{bridge}-drone", [bridge])))
    options = ("--config", config, "--spool", scratch / f"{bridge}-spool", "--once")
    return python_module("spanwatch_edge", "run", *options, "--", *photos)
