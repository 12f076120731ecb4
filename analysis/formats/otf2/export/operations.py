"""What OTF2 calls each of MPI's functions, and the bytes that Score-P would count for a collective."""

import re
from typing import Any

import numpy as np
from otf2 import CollectiveOp as Op
from otf2 import RegionRole as Role

from hpcscope.analysis.database.trees import Ids

_MOVING = {
    Role.COLL_ONE2ALL: "bcast scatter scatterv",
    Role.COLL_ALL2ONE: "reduce gather gatherv",
    Role.COLL_ALL2ALL: (
        "allreduce allgather allgatherv alltoall alltoallv alltoallw reduce_scatter reduce_scatter_block"
    ),
    Role.COLL_OTHER: "scan exscan",
    Role.BARRIER: "barrier",
}
# The first that matches a name in lower case, without `mpi_`, `_init` and `_c`, applies. OTF2 has no operation for
# collective I/O, and Score-P takes a fence for a barrier.
_RULES = [
    *(
        (f"i?(neighbor_)?{verb}", role, getattr(Op, verb.upper()))
        for role, verbs in _MOVING.items()
        for verb in verbs.split()
    ),
    (r"[ip]?[bsrm]?(send|recv|sendrecv(_replace)?|probe)", Role.POINT2POINT, Op.BARRIER),
    (r"file_open", Role.FILE_IO_METADATA, Op.CREATE_HANDLE),
    (r"file_close", Role.FILE_IO_METADATA, Op.DESTROY_HANDLE),
    (r"file_i?(read|write).*", Role.FILE_IO, Op.BARRIER),
    (r"file_.*", Role.FILE_IO_METADATA, Op.BARRIER),
    (r"win_(create|allocate).*", Role.RMA, Op.CREATE_HANDLE),
    (r"win_free", Role.RMA, Op.DESTROY_HANDLE),
    (r"win_.*|r?(put|get|(get_)?accumulate)|fetch_and_op|compare_and_swap", Role.RMA, Op.BARRIER),
    (r"finalize|comm_(free|disconnect)", Role.COLL_OTHER, Op.DESTROY_HANDLE),
    (r"init(_thread)?|.*_(i?dup|create|split|sub|merge).*", Role.COLL_OTHER, Op.CREATE_HANDLE),
    (r"(?s).*", Role.FUNCTION, Op.BARRIER),
]


def verb_of(name: str) -> str:
    return re.sub(r"(_init)?(_c)?$", "", name.lower().removeprefix("mpi_"), count=1)


def role_and_operation(name: str) -> tuple[Any, Any]:
    return next((role, operation) for pattern, role, operation in _RULES if re.fullmatch(pattern, verb_of(name)))


def collective_bytes(operation: Ids, share: Ids, rank: Ids, peers: Ids, is_root: Ids) -> tuple[Ids, Ids]:
    """Sent and received, if every rank sent to every other directly, and all had the same share as this one."""
    factors = {
        (Op.BCAST, Op.SCATTER, Op.SCATTERV): (peers * is_root, 1),
        (Op.REDUCE, Op.GATHER, Op.GATHERV): (1, peers * is_root),
        (Op.ALLREDUCE, Op.ALLGATHER, Op.ALLGATHERV): (peers, peers),
        (Op.ALLTOALL, Op.ALLTOALLV, Op.ALLTOALLW, Op.REDUCE_SCATTER, Op.REDUCE_SCATTER_BLOCK): (1, 1),
        (Op.SCAN,): (peers - rank, rank + 1),
        (Op.EXSCAN,): (peers - rank - 1, rank),
    }
    cases = [np.isin(operation, [one.value for one in operations]) for operations in factors]
    sent, received = (share * np.select(cases, side) for side in zip(*factors.values(), strict=True))
    return sent, received
