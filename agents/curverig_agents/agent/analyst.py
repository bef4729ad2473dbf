"""The loop that analyses uploaded captures, one at a time. It needs no bench."""

import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from curverig_agents.agent.contact import Stopped, heartbeats, persistently
from curverig_common.api.captures import CaptureLease, CaptureOptions, CaptureOutcome, Part
from curverig_common.api.client import Client, Refused, ServerUnreachable
from curverig_common.api.messages import Understanding

log = logging.getLogger(__name__)

_MOST_SECONDS, _MOST_GIB = 3600, 8
# Uploads are rare, and a busy agent asks too: at the workers' pace, asking would be most of a server's load.
_SLOWER_THAN_WORKERS = 10
LEASE_FILE, OUTCOME_FILE = "lease.json", "outcome.json"


def file_path(lease: CaptureLease, part: Part) -> Path:
    """Each file is alone in its folder, so that none can name another."""
    return Path(part, re.sub(r"^\.*$|[^\w.-]", "_", lease.files[part][-100:], flags=re.ASCII))


class Analyst:
    def __init__(self, client: Client, stop: threading.Event, poll_seconds: float) -> None:
        self._client, self._stop, self._pause = client, stop, _SLOWER_THAN_WORKERS * poll_seconds

    def serve(self) -> None:
        while not self._stop.wait(self._pause):
            try:
                while not self._stop.is_set() and (lease := persistently(self._lease, self._stop)):
                    self._attempt(lease)
            except (Refused, OSError, ValueError) as error:  # The lease runs out, and another follows.
                log.warning("a capture must wait", extra={"cause": str(error)})

    def _lease(self) -> CaptureLease | None:
        request = Understanding(understands=CaptureOptions.understood())
        answer = self._client.request("POST", "/capture-leases", request).json()
        return CaptureLease.model_validate(answer) if answer else None

    def _attempt(self, lease: CaptureLease) -> None:
        url = f"/capture-leases/{lease.id}"
        with (
            tempfile.TemporaryDirectory(prefix="curverig-") as name,
            heartbeats(partial(self._beat, url), lease.seconds / 4),
        ):
            folder = Path(name)
            for part in lease.files:
                path = folder / file_path(lease, part)
                path.parent.mkdir()
                persistently(partial(self._client.download, f"{url}/files/{part}", path), self._stop)
            (folder / LEASE_FILE).write_text(lease.model_dump_json())
            outcome = self._analyse(folder)
            persistently(lambda: self._client.request("POST", f"{url}/outcome", outcome), self._stop)
        log.info("capture analysed", extra={"capture": lease.capture})

    def _analyse(self, folder: Path) -> CaptureOutcome:
        """In a process of its own, without the token: a damaged file may crash or hang its C library."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CURVERIG_")}
        command = [sys.executable, "-P", "-m", "curverig_agents.agent.analysis", str(folder), str(_MOST_GIB)]
        deadline = time.monotonic() + _MOST_SECONDS
        # Its own session keeps the terminal's Ctrl-C from failing the capture.
        with subprocess.Popen(
            command, env=environment | {"TMPDIR": str(folder)}, start_new_session=True
        ) as process:
            try:
                while process.poll() is None:
                    if self._stop.wait(0.1):
                        raise Stopped
                    if time.monotonic() > deadline:
                        return CaptureOutcome(
                            error="its analysis took over an hour: run curverig tvla locally"
                        )
            finally:
                process.kill()
        if process.returncode:
            return CaptureOutcome(error=f"its reader crashed, with status {process.returncode}")
        return CaptureOutcome.model_validate_json((folder / OUTCOME_FILE).read_bytes())

    def _beat(self, url: str) -> None:
        with suppress(Refused, ServerUnreachable):
            self._client.request("POST", f"{url}/heartbeat")
