"""Makes calls wait their turn while a host holds as much of one client's inputs as it will."""

from collections import OrderedDict

# A host holds 256 MiB. It fills in each input's fields, so it counts more than was sent.
MAX_SENT_LENGTH = 192 * 2**20
# A host takes 4,096 calls on a connection. The rest are left for streams.
MAX_SENT_CALLS = 4000


class InputWindow:
    """The ids of calls with inputs, first come first served. It never blocks, and only one thread may use it."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[int, int] = OrderedDict()
        self._sent: dict[int, int] = {}
        self._sent_length = 0

    def add(self, id: int, length: int) -> None:
        self._waiting[id] = length

    def is_waiting(self, id: int) -> bool:
        return id in self._waiting

    def remove(self, id: int) -> None:
        self._waiting.pop(id, None)
        self._sent_length -= self._sent.pop(id, 0)

    def take_next(self) -> int | None:
        """The next call, if there is room for it. A call that is alone always goes ahead, however long it is."""
        if not self._waiting:
            return None
        id, length = next(iter(self._waiting.items()))
        if self._sent and (len(self._sent) >= MAX_SENT_CALLS or self._sent_length + length > MAX_SENT_LENGTH):
            return None
        self._sent[id] = self._waiting.pop(id)
        self._sent_length += length
        return id
