"""The long tables, which are converted a piece at a time: the values and the traces."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.api.costs import Measures, divisor
from hpcscope.analysis.api.failures import one_kind_of_error
from hpcscope.analysis.api.labels import Labels, Texts, optional
from hpcscope.analysis.api.table import Columns, Table
from hpcscope.analysis.database import parquet, schema
from hpcscope.analysis.database.nests import of_named_regions
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.tracing import tracer
from hpcscope.analysis.database.trees import Ids, follow
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.gpu.model import COPY_KINDS, KERNEL_KINDS, MIGRATION_KINDS, Kind
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take

# The other kinds are steps in the life of a request, and move no data.
MESSAGE_KINDS = {
    Message.SEND: "send",
    Message.RECEIVE: "receive",
    Message.COLLECTIVE: "collective",
    Message.ONE_SIDED: "one-sided",
}
OPERATION_KINDS = {
    **dict.fromkeys(KERNEL_KINDS, "kernel"),
    **dict.fromkeys(COPY_KINDS, "copy"),
    **dict.fromkeys(MIGRATION_KINDS, "migration"),
    Kind.MEMSET: "memset",
}
VISIT_KINDS = {0: "function", 1: "region"}  # by whether it is named


class _NumberedCalls(NamedTuple):
    id: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids


def _table(
    title: str,
    stored: type[parquet.Table],
    pieces: Callable[[], Iterable[parquet.Table]],
    convert: Callable[[parquet.Table], Columns],
) -> Table:
    nothing = stored._make(np.empty((len(stored._fields), 0), np.int64))
    return Table(title, convert(nothing), lambda: map(convert, pieces()))


def _kinds(names: dict[Any, str]) -> Callable[[Ids], Any]:
    texts, place = Texts(list(names.values())), np.full(max(names) + 1, -1)
    place[list(names)] = np.arange(len(names))
    return lambda kind: texts.encoded(place[kind])


def values(measures: Measures, labels: Labels) -> Table:
    names = Texts([metric.name for metric in measures.metrics])
    divisors = np.array([divisor(metric) for metric in measures.metrics])

    def convert(rows: schema.Values) -> Columns:
        amounts = {"metric": names.encoded(rows.metric), "value": rows.value / divisors[rows.metric]}
        return labels.who(rows.profile) | labels.what(rows.context) | labels.where(rows.context) | amounts

    return _table("values", schema.Values, measures.values, convert)


class Traces:
    def __init__(self, selection: Selection, labels: Labels) -> None:
        if not selection.database.manifest.run.trace:
            raise HpcscopeError(f"this run has no trace; measure again with `{tracer(selection.database)}`")
        self._database, self._is_chosen, self._labels = selection.database, selection.is_chosen, labels

    def samples(self) -> Table:
        def convert(rows: schema.Trace) -> Columns:
            place = self._labels.what(rows.context) | self._labels.where(rows.context)
            return self._labels.who(rows.profile) | {"timestamp": self._seconds(rows.time_ns)} | place

        return self._table("trace", schema.Trace, convert)

    def calls(self) -> Table:
        return self._table("calls", schema.Calls, lambda rows: self._spans(rows.profile, rows))

    def regions(self) -> Table:
        kinds, is_named = _kinds(VISIT_KINDS), of_named_regions(self._database).astype(np.int64)

        def convert(rows: schema.Regions) -> Columns:
            return self._spans(rows.profile, rows) | {"kind": kinds(is_named[rows.context])}

        return self._table("regions", schema.Regions, convert)

    def messages(self) -> Table:
        kinds = _kinds(MESSAGE_KINDS)
        with one_kind_of_error():
            calls = self._database.lookup(schema.Calls, _NumberedCalls)

        def convert(rows: schema.Messages) -> Columns:
            rows = take(rows, np.isin(rows.kind, list(MESSAGE_KINDS)))
            return self._spans(rows.profile, calls.at(rows.call)) | {
                "kind": kinds(rows.kind),
                "partner": optional(rows.partner),
                "tag": optional(rows.tag),
                "communicator": optional(rows.communicator),
                "bytes": rows.bytes,
            }

        return self._table("messages", schema.Messages, convert)

    def gpu_operations(self) -> Table:
        kinds, streams = _kinds(OPERATION_KINDS), self._database.streams
        devices = [self._database.devices[stream.device] for stream in streams]
        device_of_stream = Texts([f"{device.vendor}:{device.number}" for device in devices])
        numbers = np.array([stream.number for stream in streams], np.int64)

        def convert(rows: schema.Operations) -> Columns:
            return self._spans(rows.profile, rows) | {
                "kind": kinds(rows.kind),
                "device": device_of_stream.encoded(rows.stream),
                "stream": optional(follow(numbers, rows.stream)),
                "bytes": rows.bytes,
            }

        return self._table("gpu_operations", schema.Operations, convert)

    def _table(self, title: str, stored: type[Any], convert: Callable[[Any], Columns]) -> Table:
        def pieces() -> Iterator[Any]:
            for piece in self._database.pieces(stored, np.flatnonzero(self._is_chosen)):
                yield take(piece, self._is_chosen[piece.profile])

        return _table(title, stored, pieces, convert)

    def _spans(self, profile: Ids, rows: Any) -> dict[str, Any]:
        times = {"start": self._seconds(rows.time_ns), "duration": rows.duration_ns / 1e9}
        return self._labels.who(profile) | times | self._labels.what(rows.context)

    def _seconds(self, time_ns: Ids) -> Any:
        return (time_ns - self._database.origin_ns) / 1e9
