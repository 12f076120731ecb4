"""The attributes with which our own exports tie a GPU's work to the calls that launched it and that waited for it."""

import enum

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.otf2.definitions import Definitions
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.visits import Visits


class Reference(enum.StrEnum):
    """An event holds each attribute once, so a call that has several dependencies gets names that end in a number."""

    CALL = "GPU_CALL_ID"
    OPERATION = "GPU_OPERATION_ID"
    BYTES = "GPU_OPERATION_BYTES"
    AWAITS = "GPU_AWAITED_OPERATION"
    POLLS = "GPU_POLLED_OPERATION"
    HOLDS_FOR = "GPU_STREAM_AWAITED_OPERATION"
    HOLDS = "GPU_WAITING_STREAM"


def is_our_export(definitions: Definitions) -> bool:
    """Each defines this attribute, whether it has a GPU or not."""
    return Reference.CALL in definitions.attributes.values()


def referred(visits: Visits, definitions: Definitions, reference: Reference) -> tuple[Ids, Ids]:
    """The position and the value of each."""
    records = visits.records(Record.Attribute)
    wanted = [key for key, name in definitions.attributes.items() if name.partition(" ")[0] == reference]
    rows = np.isin(records.fields[:, 0], wanted)
    return records.position[rows], records.fields[rows, 1]


def of_visits(visits: Visits, definitions: Definitions, reference: Reference) -> Ids:
    found = np.full(len(visits.enter) + 1, NONE)
    position, value = referred(visits, definitions, reference)
    found[visits.at(position)] = value
    return found[:-1]
