"""Folded stacks, the input of flame-graph tools: one line for each call path."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.views import top_down
from hpcscope.errors import printable


def export(selection: Selection, path: Path) -> Sequence[str]:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(folded_lines(selection))
    return ()


def folded_lines(selection: Selection) -> Iterator[str]:
    database = selection.database
    numbering = Numbering[str]()
    name_of_function = numbering.of(printable(row.name).replace(";", ":") for row in database.functions)
    names = list(numbering)
    tree = top_down(selection, name_of_function)
    amounts = tree.costs.exclusive / 1000 if selection.metric.unit == NANOSECONDS else tree.costs.exclusive
    frames = name_of_function[database.contexts.function[tree.costs.context]]

    path: list[str] = []
    for depth, frame, amount in zip(tree.depth.tolist(), frames.tolist(), amounts.round().tolist(), strict=True):
        path[depth:] = [names[frame]]
        if amount:
            yield f"{';'.join(path)} {amount:.0f}\n"
