"""A disk that hangs when the test says so (see disk.c)."""
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

from . import preload
from .fixture import Lab
from .process import eventually

HOLDS_SYNCS, HELD_WRITER, ENDING, HAS_HELD, HOLDS_PWRITES = range(5)
DEATH = -1


class Disk:
    """The wrapper brings the lab's clock too, if that is asked for."""

    def __init__(self, lab: Lab, with_clock: bool = False) -> None:
        path = lab.write(lab.root / "disk-orders", bytes(20))
        with path.open("r+b") as file:
            self.orders = memoryview(mmap.mmap(file.fileno(), 0)).cast("i")
        self.wrapper = [*preload.wrapper("disk", lab.root), f"LAB_DISK={path}"]
        if with_clock:
            _, library, *rest = lab.clock.wrapper
            self.wrapper[1] += library.replace("LD_PRELOAD=", ":")
            self.wrapper += rest

    @contextmanager
    def holding(self, order: int, value: int) -> Iterator[None]:
        self.orders[HAS_HELD], self.orders[order] = 0, value
        try:
            yield
        finally:
            self.orders[order] = 0

    @contextmanager
    def holding_syncs(self) -> Iterator[None]:
        with self.holding(HOLDS_SYNCS, 1):
            yield

    @contextmanager
    def holding_pwrites(self) -> Iterator[None]:
        with self.holding(HOLDS_PWRITES, 1):
            yield

    @contextmanager
    def holding_writes(self, pid: int, ending: int = 0) -> Iterator[None]:
        """Afterwards the write that was held succeeds, fails with an errno, or ends in DEATH."""
        self.orders[ENDING] = ending
        with self.holding(HELD_WRITER, pid):
            yield

    def await_caller(self) -> None:
        eventually(lambda: self.orders[HAS_HELD])
