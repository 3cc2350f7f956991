"""Ctrl-C and SIGTERM as a request, which the loop answers between updates, when its state is whole."""

import signal
import threading
from typing import Any, Self


class StopRequest:
    def __enter__(self) -> Self:
        self.requested = False
        self.previous: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():  # only there can a handler be set
            self.previous = {number: signal.signal(number, self.handle) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def handle(self, number: int, frame: object) -> None:
        if self.requested and number == signal.SIGINT:  # a second Ctrl-C does not wait
            raise KeyboardInterrupt("Stopped. To go on from the last save, add --resume to the command.")
        self.requested = True

    def __exit__(self, *exception: object) -> None:
        for number, handler in self.previous.items():
            signal.signal(number, handler)
