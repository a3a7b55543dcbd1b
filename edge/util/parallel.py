"""Sharing work between threads: a stream with its results in order, or one result that several want."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import cycle
from threading import Lock
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AHEAD = 4  # items for each worker, so that none runs dry while the caller is slow


def ordered_map(workers: Sequence[Callable[[_Item], _Result]], items: Iterable[_Item]) -> Iterator[_Result]:
    """Deal the items to the workers in turn, each in its own thread, and yield the results in order."""
    waiting: deque[Future[_Result]] = deque()
    with ExitStack() as stack:
        turns = cycle([(stack.enter_context(ThreadPoolExecutor(1)), worker) for worker in workers])
        for item, (thread, worker) in zip(items, turns, strict=False):
            waiting.append(thread.submit(worker, item))
            if len(waiting) > _AHEAD * len(workers):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def once(work: Callable[[], _Result]) -> Callable[[], _Result]:
    """A function that gives `work`'s result. The first thread to call it does the work, and others wait."""
    lock, cached = Lock(), cache(work)

    def result() -> _Result:
        with lock:
            return cached()

    return result
