"""Take one picture with a child process, within a time limit."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

import msgspec

from spanwatch_edge.sources.address import Address
from spanwatch_edge.sources.grab import MAX_PICTURE_BYTES
from spanwatch_shared.errors import UnreadableError

TIMEOUT_S = 25.0


class Capture:
    def __init__(self, address: Address, timeout_s: float = TIMEOUT_S) -> None:
        self._address, self._timeout_s = address, timeout_s
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def take(self) -> bytes:
        ours, pipe = self._address.kind != "command", subprocess.PIPE
        grab = [sys.executable, "-P", "-m", "spanwatch_edge.sources.grab"]
        command = grab if ours else shlex.split(self._address.target)
        with tempfile.TemporaryFile() as complaints:
            try:
                process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=complaints, start_new_session=True)
            except OSError as error:
                raise UnreadableError(f"it cannot be started: {error.strerror}") from None
            with process:
                picture = self._read(process, msgspec.json.encode(self._address) if ours else b"")
            complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 2000))
            *_, said = complaints.read().decode(errors="replace").strip().splitlines() or [""]
        if len(picture) > MAX_PICTURE_BYTES:
            raise UnreadableError(f"its picture is past the limit of {MAX_PICTURE_BYTES // 1_000_000} MB")
        if self._stopped:
            raise UnreadableError(f"no picture in {self._timeout_s:g} s")
        if process.returncode:
            raise UnreadableError(said if ours else f"exit status {process.returncode}: {_discreet(said, command)}")
        if not picture:
            raise UnreadableError("it gave no picture" + ("" if ours else "; it must write one to standard output"))
        return picture

    def stop(self) -> None:
        self._stopped = True
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _read(self, process: subprocess.Popen[bytes], request: bytes) -> bytes:
        assert process.stdin and process.stdout
        self._process, limit = process, threading.Timer(self._timeout_s, self.stop)
        limit.daemon = True
        limit.start()
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(request)
            if len(picture := process.stdout.read(MAX_PICTURE_BYTES + 1)) > MAX_PICTURE_BYTES:
                self.stop()
            process.wait()
            return picture
        finally:
            limit.cancel()


def _discreet(said: str, command: list[str]) -> str:
    """A program may quote its arguments, and any of them may be a password."""
    said = re.sub(r"\w+://\S*", "…", said)
    words = {word for argument in command[1:] for word in (argument, *re.split(r"[\s:=@]", argument))}
    for word in sorted(words, key=len, reverse=True):
        said = said.replace(word, "…") if len(word) > 3 else said
    return said[:200]
