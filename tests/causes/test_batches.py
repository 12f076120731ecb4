"""The timeline is built some lanes at a time."""

import numpy as np

from causes.simulator import MS, Job
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.diagnosis.causes import timeline
from hpcscope.analysis.diagnosis.causes.analysis import Causes


def test_it_is_the_same_however_they_are_divided(tmp_path, monkeypatch):
    job = Job(3)
    for step in range(12):
        for rank in range(3):
            job.work(rank, f"part_{step % 4}", (1 + step * rank) * MS, sampled_by_clock=True)
            job.call(rank, "Barrier")
    database = Database(job.save(tmp_path / "db"))
    whole = Causes(database).timeline
    for records in (1, 50):
        monkeypatch.setattr(timeline, "RECORDS_AT_ONCE", records)
        divided = Causes(database).timeline
        assert np.array_equal(divided.edge, whole.edge)
        assert np.array_equal(divided.place, whole.place)
