"""Keeping in touch with a server that may be away."""

import logging
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from curverig_common.api.client import ServerUnreachable

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")


class Stopped(Exception):
    """The agent was told to stop while it had work in hand."""


def persistently(request: Callable[[], Answer], stop: threading.Event) -> Answer:
    """Repeats `request` until the server answers. It is tried once even after `stop`."""
    pause = 0.25
    while True:
        try:
            return request()
        except ServerUnreachable as error:
            if pause == 0.25:
                log.warning("waiting for the server", extra={"cause": str(error)})
        # Spread out, so that a lab's agents do not all return at once.
        if stop.wait(pause * random.uniform(0.5, 1)):
            raise Stopped
        pause = min(2 * pause, 5)


@contextmanager
def heartbeats(beat: Callable[[], None], seconds: float) -> Iterator[None]:
    """On a thread of their own, so that they go on however long the work stays silent."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            beat()

    heart = threading.Thread(target=repeat, name="heartbeat", daemon=True)
    heart.start()
    try:
        yield
    finally:
        over.set()
        heart.join()
