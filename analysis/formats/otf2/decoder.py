"""A program that turns a trace's events into rows of numbers, with the C library in the otf2 package.

It is a process of its own because that library prints its errors, and trusts what it reads. It hands the library bare
callbacks: the package's own make several objects for each event.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import _otf2

from hpcscope.analysis.formats.otf2.protocol import (
    BATCH_DONE,
    BATCH_EVENTS,
    DEFINITIONS_FILE,
    LOCATION_DONE,
    RECORD_FIELDS,
    Batch,
    Job,
    Outcome,
    Program,
    Record,
    Task,
)

LIBRARY = _otf2.Config.conf.lib

# A callback's parameters are spelled with a letter each. Those that are not needed may be left off its end.
_TYPES: dict[str, Any] = {
    "b": ctypes.c_uint8,
    "i": ctypes.c_uint32,
    "q": ctypes.c_uint64,
    "n": ctypes.c_int64,
    "s": ctypes.c_char_p,
    "I": ctypes.POINTER(ctypes.c_uint32),
    "Q": ctypes.POINTER(ctypes.c_uint64),
}
_EVENT = "qqqqq"  # location, time, position, user's data, attributes
_DEFINITIONS = {
    "ClockProperties": "qqqq",
    "String": "is",
    "Attribute": "ii",
    "Parameter": "ii",
    "SystemTreeNode": "ii",
    "LocationGroup": "iibii",
    "Location": "qibqi",
    "Region": "iiiibbiii",
    "Group": "iibbiiQ",
    "MetricMember": "iiibbbbni",
    "MetricClass": "ibIb",
    "Comm": "iii",
    "InterComm": "iiii",
    "RmaWin": "iii",
}
_RECORDS = {
    "": "Unknown CallingContextSample ThreadFork ThreadJoin RmaWinDestroy",
    "b": "MeasurementOnOff",
    "i": "ThreadTeamBegin ThreadTeamEnd",
    "q": "BufferFlush ProgramEnd MpiIrecvRequest MpiIsendComplete MpiRequestCancelled NonBlockingCollectiveRequest",
    "iq": "ParameterUnsignedInt RmaOpCompleteBlocking RmaOpCompleteNonBlocking",
    "qq": "MpiMrecv MpiImrecvRequest MpiImrecv",
    "iiiq": "MpiSend MpiRecv MpiProbe",
    "iiqq": "RmaPut RmaGet",
    "iiiqq": "MpiIsend MpiIrecv",
    "biiqq": "MpiCollectiveEnd",
    "biiqqq": "NonBlockingCollectiveComplete",
    "biiiqq": "RmaCollectiveEnd",
    "iibqqq": "RmaAtomic",
}
_WIDE_TYPES = {_otf2.TYPE_UINT64.value, _otf2.TYPE_INT64.value, _otf2.TYPE_LOCATION.value}

_callbacks: list[object] = []  # the library holds no references


def _register(table: Any, name: str, letters: str, function: Callable[..., int]) -> None:
    # An older library lacks the newest kinds of record.
    if setter := getattr(LIBRARY, f"OTF2_{table._type_.__name__}_Set{name}Callback", None):
        callback = ctypes.CFUNCTYPE(ctypes.c_int, *(_TYPES[letter] for letter in letters))(function)
        _callbacks.append(callback)
        setter(table, callback)


def _read_definitions(reader: Any, names: dict[str, str]) -> dict[str, list[tuple[Any, ...]]]:
    found: dict[str, list[tuple[Any, ...]]] = {name: [] for name in names}

    def keep(name: str, _: int, *fields: Any) -> int:
        # An array follows its length.
        whole = [
            one[: fields[index - 1]] if hasattr(type(one), "contents") else one for index, one in enumerate(fields)
        ]
        found[name].append(tuple(whole))
        return 0

    table = _otf2.GlobalDefReaderCallbacks_New()
    for name, letters in names.items():
        _register(table, name, "q" + letters, partial(keep, name))
    definitions = _otf2.Reader_GetGlobalDefReader(reader)
    _otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, table, None)
    expected = _otf2.Reader_GetNumberOfGlobalDefinitions(reader)
    if _otf2.Reader_ReadGlobalDefinitions(reader, definitions, expected + 1) != expected:
        sys.exit("its definitions are incomplete")
    _otf2.Reader_CloseGlobalDefReader(reader, definitions)
    try:
        found["Creator"] = [(_otf2.Reader_GetCreator(reader) or "",)]
    except UnicodeError:
        found["Creator"] = [("",)]
    return found


def _attributes(handle: int) -> list[tuple[int, int]]:
    attributes = ctypes.cast(handle, ctypes.POINTER(_otf2.AttributeList))
    name, kind, value = ctypes.c_uint32(), ctypes.c_uint8(), ctypes.c_uint64()
    found = []
    for index in range(LIBRARY.OTF2_AttributeList_GetNumberOfElements(attributes)):
        LIBRARY.OTF2_AttributeList_GetAttributeByIndex(attributes, index, *map(ctypes.byref, (name, kind, value)))
        found.append((name.value, value.value if kind.value in _WIDE_TYPES else value.value & 0xFFFFFFFF))
    return found


class _Collector:
    def __init__(self, job: Job) -> None:
        self.table = _otf2.EvtReaderCallbacks_New()
        steps: list[int] = []
        records: list[int] = []
        counters = defaultdict[tuple[int, int], list[int]](list)
        programs: list[Program] = []
        self._steps, self._records, self._counters, self._programs = steps, records, counters, programs
        add_step, add_record, annotated = steps.extend, records.extend, job.annotated_regions

        def annotate(time: int, attributes: int) -> None:
            for pair in _attributes(attributes):
                add_record((Record.Attribute, len(steps), time, *pair, *[0] * (RECORD_FIELDS - len(pair))))

        def enter(_location: int, time: int, _position: int, _data: int, attributes: int, region: int) -> int:
            add_step((time, 2 * region))
            if region in annotated:
                annotate(time, attributes)
            return 0

        def leave(_location: int, time: int, _position: int, _data: int, attributes: int, region: int) -> int:
            if region in annotated:
                annotate(time, attributes)
            add_step((time, 2 * region + 1))
            return 0

        def metric(*fields: Any) -> int:
            number, count, _, values = fields[len(_EVENT) :]
            counters[number, count] += len(steps), *values[:count]
            return 0

        def program(*fields: Any) -> int:
            _, time, _, _, attributes, name, count, arguments = fields
            add_record((Record.ProgramBegin, len(steps), time, *[0] * RECORD_FIELDS))
            pid = next((value for key, value in _attributes(attributes) if key == job.process_attribute), 0)
            programs.append(Program([name, *arguments[:count]], pid))
            return 0

        def recorder(kind: int, padding: tuple[int, ...]) -> Callable[..., int]:
            def record(_location: int, time: int, _position: int, _data: int, _attributes: int, *fields: int) -> int:
                add_record((kind, len(steps), time) + fields + padding)  # noqa: RUF005 (quicker than unpacking)
                return 0

            return record

        _register(self.table, "Enter", _EVENT + "i", enter)
        _register(self.table, "Leave", _EVENT + "i", leave)
        _register(self.table, "Metric", _EVENT + "ibqQ", metric)
        _register(self.table, "ProgramBegin", _EVENT + "iiI", program)
        for letters, names in _RECORDS.items():
            for name in names.split():
                padding = (0,) * (RECORD_FIELDS - len(letters))
                _register(self.table, name, _EVENT + letters, recorder(int(Record[name]), padding))

    def flush(self, file: BinaryIO) -> None:
        counters = {key: _packed(rows) for key, rows in self._counters.items()}
        for item in (*self._programs, Batch(_packed(self._steps), _packed(self._records), counters)):
            pickle.dump(item, file)
        file.flush()
        for collection in (self._steps, self._records, self._counters, self._programs):
            collection.clear()


def _packed(numbers: list[int]) -> bytes:
    return array("Q", numbers).tobytes()


def _read_location(reader: Any, task: Task, collector: _Collector, file: BinaryIO, *, is_mapped: bool) -> Outcome:
    events, location, most = 0, task.location, task.most_events
    if not (stream := _otf2.Reader_GetEvtReader(reader, location)):
        return Outcome(events, failed=True)
    try:
        # These map the location's own numbers to the trace's, and correct its clock. Not every writer has them.
        if definitions := _otf2.Reader_GetDefReader(reader, location):
            _otf2.Reader_ReadLocalDefinitions(reader, definitions, sys.maxsize)
            _otf2.Reader_CloseDefReader(reader, definitions)
        elif is_mapped:
            return Outcome(events, failed=True)
        _otf2.Reader_RegisterEvtCallbacks(reader, stream, collector.table, None)
        while events < most:
            wanted = min(BATCH_EVENTS, most - events)
            read = _otf2.Reader_ReadLocalEvents(reader, stream, wanted)
            events += read
            if read < wanted:
                break
            collector.flush(file)
            os.write(sys.stdout.fileno(), BATCH_DONE)
        return Outcome(events, failed=False)
    except _otf2.Error:
        return Outcome(events, failed=True)
    finally:
        collector.flush(file)
        _otf2.Reader_CloseEvtReader(reader, stream)


def _run(job: Job) -> None:
    # The package takes only paths in UTF-8.
    os.chdir(job.anchor.parent)
    reader = _otf2.Reader_Open(f"./{job.anchor.name}")
    _otf2.Reader_SetSerialCollectiveCallbacks(reader)
    # Having seen the definitions, the library reports the enters and leaves of an unwound trace as plain ones.
    definitions = _read_definitions(reader, _DEFINITIONS if job.tasks is None else {})
    if job.tasks is None:
        (job.folder / DEFINITIONS_FILE).write_bytes(pickle.dumps(definitions))
        return
    for task in job.tasks:
        _otf2.Reader_SelectLocation(reader, task.location)
    with contextlib.suppress(_otf2.Error):
        _otf2.Reader_OpenDefFiles(reader)
    _otf2.Reader_OpenEvtFiles(reader)
    collector = _Collector(job)
    is_mapped = any(job.anchor.with_suffix("").glob("*.def"))
    for task in job.tasks:
        with (job.folder / str(task.location)).open("wb") as file:
            pickle.dump(_read_location(reader, task, collector, file, is_mapped=is_mapped), file)
        os.write(sys.stdout.fileno(), LOCATION_DONE)


if __name__ == "__main__":
    # An exception in a callback would be swallowed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _run(pickle.load(sys.stdin.buffer))
    except _otf2.Error as error:
        sys.exit(error.description)
    except OSError as error:
        sys.exit(str(error))
