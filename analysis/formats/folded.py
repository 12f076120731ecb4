"""Folded stacks, the input of flame-graph tools: one line for each call path."""

from typing import TextIO

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.views import top_down
from hpcscope.errors import printable


def write_folded(selection: Selection, output: TextIO) -> None:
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
            output.write(f"{';'.join(path)} {amount:.0f}\n")
