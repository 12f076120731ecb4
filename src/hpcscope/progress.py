"""A progress bar on stderr, shown only on a terminal and only once the work has proved to be long."""

import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 0.4


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if not sys.stderr.isatty():
        yield from items
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(description, total=total)
    delayed_start = threading.Timer(QUIET_SECONDS, bar.start)
    delayed_start.daemon = True
    delayed_start.start()
    try:
        for item in items:
            yield item
            bar.advance(task)
    finally:
        delayed_start.cancel()
        delayed_start.join()
        if bar.live.is_started:
            bar.stop()
