"""Makes calls wait their turn while a host holds as much of one client's inputs as it will."""

import contextlib
import threading
from collections.abc import Iterator

# A host holds 256 MiB. It fills in each input's fields, so it counts more than was sent.
MAX_SENT_LENGTH = 192 * 2**20


class InputWindow:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._sent_length = 0

    @contextlib.contextmanager
    def holding(self, length: int) -> Iterator[None]:
        """A call that is alone always goes ahead, however long it is."""
        with self._changed:
            self._changed.wait_for(lambda: self._sent_length == 0 or self._sent_length + length <= MAX_SENT_LENGTH)
            self._sent_length += length
        try:
            yield
        finally:
            with self._changed:
                self._sent_length -= length
                self._changed.notify_all()
