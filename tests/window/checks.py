"""What must hold for any run."""

import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from harm.corpus import pyprof
from hpcscope.analysis.database import schema
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import restricted
from hpcscope.analysis.database.selection import select


def report(*arguments):
    return json.loads(pyprof(*arguments, "--json"))


def opened(source):
    """Builds the database if need be."""
    if not (source / "database.json").exists():
        pyprof("top", source)
    return Database(source if (source / "database.json").exists() else source / "database")


def visit(database, name, profile=0):
    """The options for the interval of a thread's first visit to a region."""
    visits = pq.read_table(database.path / "regions.parquet").to_pylist()
    names = [database.functions[database.contexts.function[row["context"]]].name for row in visits]
    row = next(row for row, own in zip(visits, names, strict=True) if (own, row["profile"]) == (name, profile))
    start = row["time_ns"] - database.origin_ns
    return "--from", f"{start / 1e9:.9f}", "--to", f"{(start + row['duration_ns']) / 1e9:.9f}"


def rows(database, table):
    return select(database).rows_of(table)


def _sums(database):
    """Of all that adds up."""
    found = Counter()
    for profile, context, metric, value, _ in zip(*rows(database, schema.Values), strict=True):
        name = database.metrics[metric].name
        found[(name,) if name == "GIDLE" else (name, profile, context)] += value
    for table, keys, names in (
        (schema.Bins, 4, ("calls", "total")),
        (schema.Tallies, 4, ("calls", "total_ns", "bytes")),
        (schema.IoSums, 5, ("calls", "bytes", "total_ns")),
        (schema.Calls, 1, ("duration_ns",)),
        (schema.Operations, 2, ("duration_ns",)),
        (schema.Regions, 1, ("duration_ns",)),
        (schema.IoCalls, 1, ("calls", "total_ns")),
        (schema.HeapChanges, 1, ("calls", "bytes")),
    ):
        for row in map(table._make, zip(*rows(database, table), strict=True)):
            found.update({(f"{table.__name__}.{name}", *row[:keys]): getattr(row, name) for name in names})
    return found


def check_references(database):
    calls, operations = rows(database, schema.Calls), rows(database, schema.Operations)
    messages, events = rows(database, schema.Messages), rows(database, schema.OpenmpEvents)
    for table in (messages, operations, rows(database, schema.Dependencies)):
        assert (calls.profile[table.call] == table.profile)[table.call != -1].all()
    assert (messages.profile[messages.opening] == messages.profile)[messages.opening != -1].all()
    assert (events.region[events.region] == events.region).all()
    assert np.count_nonzero(events.kind % 2) * 2 == len(events.kind)
    for table in (calls, operations, events, rows(database, schema.Trace)):
        assert (database.scope.interval.clip(table.time_ns) == table.time_ns).all()


def check_parts_add_up(database, *shares):
    """Cuts the run at these shares of its length."""
    length = max(profile.end_ns for profile in database.profiles) - database.origin_ns
    cuts = [round(length * share) for share in shares]
    total = Counter()
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        part = restricted(database, None, start, end)
        check_references(part)
        total.update(_sums(part))
    for key, amount in _sums(database).items():
        if key[0] not in part.left_out:
            # Each part is rounded.
            assert total.pop(key, 0) == pytest.approx(
                amount, rel=1e-6 if key == ("GIDLE",) else 1e-9, abs=len(cuts) if amount > 100 else 0
            ), key
    assert not +total
