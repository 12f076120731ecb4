"""The tree of functions as Hatchet's GraphFrame."""

from typing import Any

import numpy as np

from hpcscope.analysis.api.costs import INCLUSIVE, Measures, have_cost
from hpcscope.analysis.api.labels import Labels
from hpcscope.analysis.api.nodes import nodes_by
from hpcscope.analysis.database import trees
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.errors import HpcscopeError
from hpcscope.extras import require
from hpcscope.workers import available_memory

# For each row and column: an exclusive and an inclusive double, as sums, as columns and in the frame.
BYTES_PER_CELL = 2 * 8 * 3


def graph_frame(measures: Measures, labels: Labels, *, by_rank: bool) -> Any:
    require("hatchet", "to_hatchet()")
    import hatchet
    import pandas

    selection, contexts = measures.selection, labels.database.contexts
    # Hatchet matches the nodes of two runs by their frames, so those hold only names, and siblings must differ in them.
    name_number = labels.names.numbers
    nodes = nodes_by(contexts, "function", name_number)
    has_cost = have_cost(measures.sums(len(nodes.parent), lambda piece: nodes.of_context[piece.context]))
    layout = trees.depth_first(nodes.parent, has_cost, name_number[contexts.function[nodes.context]])
    count = len(layout.parent)
    if not count:
        raise HpcscopeError("nothing in this selection has any cost, and Hatchet needs a tree; select more")

    has_ranks = by_rank and selection.has_several_ranks
    ranks = np.unique(labels.rank_of_profile[selection.is_chosen]) if has_ranks else np.zeros(1, np.int64)
    if count * len(ranks) * len(measures.row_of_column) * BYTES_PER_CELL > available_memory():
        raise HpcscopeError(
            f"{count * len(ranks):,} rows of {len(measures.metrics):,} metrics do not fit in memory; "
            "give by_rank=False, or select fewer ranks or metrics"
        )
    # Every rank gets a row at every node, or Hatchet's means would leave out the zeros.
    column = ranks.searchsorted(labels.rank_of_profile) * has_ranks
    row = layout.new_row[nodes.of_context].clip(0)  # a node that was left out has only zeros to add
    exclusive = measures.sums(count * len(ranks), lambda one: row[one.context] * len(ranks) + column[one.profile])
    running = np.pad(exclusive.reshape(-1, count, len(ranks)).cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    inclusive = (running[:, layout.end] - running[:, :-1]).reshape(exclusive.shape)

    places = {key: texts.to_pylist() for key, texts in labels.places(nodes.context[layout.old_row]).items()}
    graph, graph_nodes = _graph(places["name"], layout.parent)
    # Hatchet's queries and its printed tree stumble over missing values.
    columns = {key: np.array([text or "" for text in places[key]], object) for key in ("name", "file", "module")}
    columns["line"] = np.array([line or 0 for line in places["line"]])
    index = pandas.Index(graph_nodes, object, name="node")
    if has_ranks:
        codes = np.divmod(np.arange(count * len(ranks)), len(ranks))
        index = pandas.MultiIndex([index, ranks], codes, names=["node", "rank"])
    repeated = {key: values.repeat(len(ranks)) for key, values in columns.items()}
    frame = pandas.DataFrame(repeated | measures.columns(exclusive, inclusive), index)
    names = list(measures.row_of_column)
    return hatchet.GraphFrame(graph, frame, names, [name + INCLUSIVE for name in names], names[0], {})


def _graph(names: list[str], parents: Ids) -> tuple[Any, list[Any]]:
    """The nodes come in Hatchet's own order, so they are numbered here: its numbering recurses on depth."""
    from hatchet.frame import Frame
    from hatchet.graph import Graph
    from hatchet.node import Node

    nodes: list[Any] = []
    roots: list[Any] = []
    for name, parent, depth in zip(names, parents.tolist(), trees.depths(parents).tolist(), strict=True):
        above = None if parent == NONE else nodes[parent]
        nodes.append(Node(Frame(name=name, type="function"), above, len(nodes), depth))
        (roots if above is None else above.children).append(nodes[-1])
    return Graph(roots), nodes
