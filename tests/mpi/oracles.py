"""What a test program said it would do, what was measured, and a plain matcher of the trace."""

from collections import Counter, defaultdict
from types import SimpleNamespace

import pyarrow.parquet as pq

from harm.corpus import pyprof
from hpcscope.runtime.mpi.model import Bin, Message

METRICS = [
    f"MPI:{name}" for name in ("COUNT", "POLLS", "SENT", "RECEIVED", "COLLECTIVE", "ONE_SIDED", "READ", "WRITTEN")
]
CLOCK_ERROR_NS = 2000  # between two processes, if each was interrupted as it set its clock


def paths(measurement, metric, rank=0):
    lines = pyprof("export", "--format", "folded", "--metric", metric, "--rank", rank, measurement).splitlines()
    return {tuple(path.split(";")): int(value) for path, value in (line.rsplit(" ", 1) for line in lines)}


def measured(measurement, rank=0, metrics=METRICS):
    """Amounts by calling function, MPI call and metric."""
    amounts = Counter()
    for metric in metrics:
        for path, value in paths(measurement, metric, rank).items():
            assert path[0] != "<partial>"
            *_, caller, call = (name for name in path if name != "begin")
            amounts[caller, call, metric] += value
    return dict(+amounts)


def expected(folder, rank=0):
    amounts = Counter()
    for *key, amount in map(str.split, (folder / f"expected.{rank}").read_text().splitlines()):
        amounts[tuple(key)] += int(amount)
    return dict(+amounts)


def table(measurement, name):
    (path,) = measurement.rglob(f"{name}.parquet")
    return [SimpleNamespace(**row) for row in pq.read_table(path).to_pylist()]


def trace(measurement):
    """The rows of the messages table, each with its rank and with its call's name and times."""
    pyprof("summary", measurement, "--json")
    names = ("messages", "calls", "profiles", "contexts", "functions")
    messages, calls, profiles, contexts, functions = (table(measurement, name) for name in names)
    for number, row in enumerate(messages):
        call = calls[row.call]
        row.number, row.rank = number, profiles[row.profile].rank
        row.name = functions[contexts[call.context].function].name
        row.start, row.end = call.time_ns, call.time_ns + call.duration_ns
    return messages


def is_set(reference):
    return reference is not None and reference >= 0


def match_messages(rows):
    """Pairs of a send and its receive. MPI delivers between two ranks in the order of sending and of posting."""
    cancelled = {row.opening for row in rows if row.kind == Message.CANCELLED}
    sends, receives = defaultdict(list), defaultdict(list)
    for row in rows:
        if row.kind == Message.SEND and row.number not in cancelled:
            sends[row.communicator, row.rank, row.partner, row.tag].append((row.start, row.number, row))
        if row.kind == Message.RECEIVE:
            posted = rows[row.opening] if is_set(row.opening) else row
            if posted is not row:
                assert (posted.kind, posted.communicator) == (Message.POST, row.communicator)
                assert posted.partner in (row.partner, -1, None)
                assert posted.tag in (row.tag, -1, None)
            receives[row.communicator, row.partner, row.rank, row.tag].append((posted.start, posted.number, row))
    assert {key: len(found) for key, found in sends.items()} == {key: len(found) for key, found in receives.items()}
    pairs = [
        (one[2], other[2])
        for key in sends
        for one, other in zip(sorted(sends[key]), sorted(receives[key]), strict=True)
    ]
    assert all(send.start < receive.end + CLOCK_ERROR_NS for send, receive in pairs)
    return pairs


def match_collectives(measurement, rows):
    """How many there were. Every member of a communicator must have made the same calls on it, with the same roots."""
    series = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: row.start):
        if row.kind == Message.COLLECTIVE:
            series[row.communicator][row.rank].append(row)
    communicators, count = table(measurement, "communicators"), 0
    for number, by_rank in series.items():
        members = [first + step * i for first, step, length in communicators[number].runs for i in range(length)]
        assert sorted(by_rank) == sorted(members)
        for parts in zip(*by_rank.values(), strict=True):
            count += 1
            assert len({row.name for row in parts}) == 1
            roots = {row.partner for row in parts}
            # In the root's group of an intercommunicator, the others are not told which one it is.
            assert len(roots if communicators[number].size == len(members) else roots - {-1, None} or roots) == 1
            if parts[0].name == "MPI_Barrier":
                assert max(row.start for row in parts) < min(row.end for row in parts) + CLOCK_ERROR_NS
    return count


def unfinished(rows):
    """The names of the calls whose requests did not end. None may end twice."""
    ends = Counter(row.opening for row in rows if is_set(row.opening) and row.opening != row.number)
    assert set(ends.values()) <= {1}
    assert all(is_set(row.opening) for row in rows if row.kind in (Message.COMPLETE, Message.CANCELLED))
    return [row.name for row in rows if row.opening == row.number and row.number not in ends]


def check_trace(measurement):
    """Returns the rows, and how many messages and collectives were matched."""
    rows = trace(measurement)
    pairs = match_messages(rows)
    assert [(send.name, send.bytes) for send, _ in pairs] == [(send.name, receive.bytes) for send, receive in pairs]
    traffic, profiles = Counter(), table(measurement, "profiles")
    for row in table(measurement, "bins"):
        if row.kind == Bin.SENT_TO:
            traffic[profiles[row.profile].rank, row.key] += row.total
    for send, receive in pairs:
        traffic[send.rank, receive.rank] -= send.bytes
    assert not any(traffic.values())
    return rows, len(pairs), match_collectives(measurement, rows)
