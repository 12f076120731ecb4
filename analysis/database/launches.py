"""Keeps apart the traces of several launches in one measurement, such as those of a job script.

The shim names a communicator by its members and its ancestry, so two launches use the same names.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.activity import Activity
from hpcscope.analysis.database.schema import ProcessRow
from hpcscope.analysis.database.spool import Spool

SCATTER = 0x9E3779B97F4A7C15


def number_launches(processes: Sequence[ProcessRow]) -> list[int]:
    """Of jobs of one size, the nth process of each rank is taken to belong to the nth launch."""
    earlier = Counter[tuple[int | None, int | None]]()
    launches: dict[tuple[int | None, int], int] = {}
    numbers = [0] * len(processes)
    for index, row in sorted(enumerate(processes), key=lambda pair: pair[1].start_ns):
        numbers[index] = launches.setdefault((row.job_size, earlier[row.job_size, row.rank]), len(launches))
        earlier[row.job_size, row.rank] += 1
    return numbers


def in_launch(activity: Activity, launch: int, spool: Spool) -> Activity:
    """With communicators and meetings that no other launch has."""
    if not launch or not activity.meetings:
        return activity
    mark = launch * SCATTER % 2**63
    key, *times = activity.meetings.get()
    return activity._replace(
        communicators=[one._replace(identity=one.identity ^ mark) for one in activity.communicators],
        meetings=spool.put(key ^ np.int64(mark), *times),
    )
