"""Bad links between agents and the broker, all on loopback."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path


class Relay:
    """Passes connections on to a port, until they are cut."""

    def __init__(self, target_port):
        self._target, self._sockets = ("127.0.0.1", target_port), set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.down = False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            near = self._listener.accept()[0]
            try:
                if self.down:
                    raise ConnectionError
                far = socket.create_connection(self._target)
            except OSError:
                near.close()
                continue
            for source, sink in ((near, far), (far, near)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.add(source)
                threading.Thread(target=self._pump, args=(source, sink), daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(16_384):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self._sockets.discard(source)


def lose_packets(nft, port, percent):
    own, parents = (Path(f"/proc/{pid}/ns/net").readlink() for pid in ("self", os.getppid()))
    assert own != parents, "the machine's own firewall is never touched"
    drops = "".join(f"tcp {end} {port} numgen random mod 100 < {percent} drop; " for end in ("sport", "dport"))
    chain = f"chain lossy {{ type filter hook input priority 0; {drops if percent else ''}}}"
    rules = f"table ip faults\ndelete table ip faults\ntable ip faults {{ {chain}\n}}\n"
    subprocess.run([nft, "-f", "-"], input=rules, text=True, check=True)
