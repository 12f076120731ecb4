"""Makes call paths of addresses from callgrind's, which are of functions.

Where one function calls another from several places, callgrind knows what each place cost in all, but not how that
divides further down. Each place gets its share of everything below, event by event.
"""

import os
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.cache.callgrind import COLUMN, EVENTS, LEAST_SHARE, OWN, TELLING, Counts, Rows
from hpcscope.runtime.model import NO_PARENT

SHIM = "libhpcscope"
CHOSEN_FUNCTION = b"simulated_function"  # as in shim/cache/function.c
WATCHER = b"watch_simulation"  # as in shim/cache/simulation.c
LOST_CALLERS = -1  # in place of a binary

# Paths multiply at each level, so minor ones and those past this many join their costliest twin.
MOST_TWINS = 64

# Callgrind has no totals of unused bytes for a call, so they follow the misses.
_FOLLOWS = {"SpLoss1": ("D1mr", "D1mw"), "SpLoss2": ("DLmr", "DLmw")}
_INSTRUCTIONS = COLUMN["Ir"]
_TELLING = np.array([[name in kind for kind in TELLING] for name in COLUMN], float)
_ALL = np.ones(len(EVENTS))


class Tree(NamedTuple):
    """Parents come first."""

    parent: NDArray[np.int64]
    binary: NDArray[np.int64]
    address: NDArray[np.uint64]
    counts: NDArray[np.float64]


class _Path(NamedTuple):
    caller: int  # a row of the tree
    share: NDArray[np.float64]  # of each event of the context that it leads to
    is_chosen: bool


def _callers_first(contexts: list[int], callees: dict[int, list[int]]) -> list[int]:
    """Where calls form a circle, the one that closes it points backwards."""
    called = {callee for caller, targets in callees.items() for callee in targets if callee != caller}
    seen, order = set(), []
    pending = [(context, False) for context in sorted(contexts, key=lambda context: context not in called)]
    while pending:
        context, is_done = pending.pop()
        if is_done:
            order.append(context)
        elif context not in seen:
            seen.add(context)
            pending += [(context, True), *((callee, False) for callee in callees.get(context, ()))]
    return order[::-1]


def _shares(paths: list[_Path], whole: NDArray[np.float64]) -> list[_Path]:
    """The paths come with amounts in place of shares."""
    if len(paths) == 1:
        return [paths[0]._replace(share=_ALL)]
    amounts = np.array([path.share for path in paths])
    weights = (amounts @ _TELLING / (whole @ _TELLING)).max(axis=1)
    order = np.argsort(-weights, kind="stable").tolist()
    kept: list[int] = []
    for index in order:
        is_minor = weights[index] < LEAST_SHARE or len(kept) >= MOST_TWINS
        twin = next((one for one in kept if paths[one].is_chosen == paths[index].is_chosen), None)
        if is_minor and twin is not None:
            amounts[twin] += amounts[index]
        else:
            kept.append(index)
    if len(kept) == 1:
        return [paths[kept[0]]._replace(share=_ALL)]
    amounts = amounts[kept]
    amounts[0, _INSTRUCTIONS] += not amounts[:, _INSTRUCTIONS].any()
    amounts = np.where(amounts.any(axis=0), amounts, amounts[:, [_INSTRUCTIONS]])
    return [
        paths[index]._replace(share=share) for index, share in zip(kept, amounts / amounts.sum(axis=0), strict=True)
    ]


def _is_loader(binary: str) -> bool:
    return os.path.basename(binary).startswith("ld-")


def is_shims_thread(counts: Counts, rows: Rows) -> bool:
    """Once that thread has ended, one of the program's may get its number."""
    names = (os.path.basename(counts.binaries.get(key, "")) for key in np.unique(rows.binary).tolist())
    ran_program = not all(name.startswith((SHIM, "libc.", "libc-", "libpthread", "ld-", "???")) for name in names)
    return not ran_program and WATCHER in map(counts.functions.get, np.unique(rows.context).tolist())


def thread_tree(counts: Counts, rows: Rows, *, only_chosen: bool) -> Tree:
    """`rows` are those of one thread. The shim's own frames and costs are left out."""
    is_shim = np.isin(rows.binary, [key for key, path in counts.binaries.items() if SHIM in os.path.basename(path)])
    amounts = rows.counts.copy()
    for loss, misses in _FOLLOWS.items():
        amounts[:, COLUMN[loss]] = sum(amounts[:, COLUMN[name]] for name in misses)
    whole = np.maximum(amounts[rows.callee == OWN].sum(axis=0), 1)

    calls: dict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(rows.callee != OWN).tolist():
        calls[int(rows.context[row])].append(row)
    contexts, firsts = np.unique(rows.context, return_index=True)
    spans = dict(zip(contexts.tolist(), zip(firsts, [*firsts[1:], len(rows.context)], strict=True), strict=True))

    frames: list[tuple[int, int, int]] = [(NO_PARENT, LOST_CALLERS, 0)]
    leaves: list[tuple[NDArray[np.intp], _Path]] = []
    arriving: dict[int, list[_Path]] = defaultdict(list)
    for context in _callers_first(list(spans), {key: rows.callee[at].tolist() for key, at in calls.items()}):
        if context not in spans:
            continue
        first, end = spans.pop(context)
        function, binary = counts.functions.get(context, b""), counts.binaries.get(int(rows.binary[first]), "")
        is_root = context not in arriving and (_is_loader(binary) or function.lstrip(b"_").startswith(b"clone"))
        paths = _shares(arriving.pop(context, []) or [_Path(NO_PARENT if is_root else 0, whole, False)], whole)
        own = first + np.flatnonzero((rows.callee[first:end] == OWN) & ~is_shim[first:end])
        for path in paths:
            is_chosen = path.is_chosen or function == CHOSEN_FUNCTION
            if is_chosen or not only_chosen:
                leaves.append((own, path))
            for row in calls.get(context, ()):
                if (callee := int(rows.callee[row])) not in spans:
                    continue
                caller = path.caller
                # The loader jumps to the program, and so is no caller of it.
                if not is_shim[row] and not (is_root and _is_loader(binary)):
                    caller = len(frames)
                    frames.append((path.caller, int(rows.binary[row]), int(rows.address[row])))
                arriving[callee].append(_Path(caller, amounts[row] * path.share, is_chosen))
    return _joined(frames, leaves, rows)


def _joined(frames: list[tuple[int, int, int]], leaves: list[tuple[NDArray[np.intp], _Path]], rows: Rows) -> Tree:
    parents, binaries, addresses = zip(*frames, strict=True)
    own = np.concatenate([np.empty(0, np.intp), *(own for own, _ in leaves)])
    of_leaf = np.repeat(np.arange(len(leaves)), np.array([len(own) for own, _ in leaves], np.intp))
    callers = np.array([path.caller for _, path in leaves], np.int64)[of_leaf]
    shares = np.array([path.share for _, path in leaves]).reshape(-1, len(EVENTS))[of_leaf]
    return Tree(
        np.concatenate([np.array(parents, np.int64), callers]),
        np.concatenate([np.array(binaries, np.int64), rows.binary[own]]),
        np.concatenate([np.array(addresses, np.uint64), rows.address[own]]),
        np.concatenate([np.zeros((len(frames), len(EVENTS))), rows.counts[own] * shares]),
    )
