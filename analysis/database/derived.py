"""Derived metrics for the rows of a view. A formula is applied to each row's sums, never summed itself."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import ready, trees
from hpcscope.analysis.database.formulas import Formula, evaluate, parse_formulas
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow
from hpcscope.analysis.database.selection import Numbers, Selection, refuse_left_out, select
from hpcscope.analysis.database.trees import Amounts, sum_by
from hpcscope.analysis.database.views import Costs, CostTree
from hpcscope.errors import HpcscopeError


class Derived(NamedTuple):
    formulas: Sequence[Formula] = ()
    operands: Sequence[Selection] = ()  # of the metrics that they rest on
    order: int | None = None  # the formula that rows are to be sorted by
    shares: Collection[str] = ()  # the formulas that text shows as percentages
    is_asked_for: bool = True

    @property
    def names(self) -> list[str]:
        return [formula.name for formula in self.formulas]

    def of_costs(self, costs: Costs) -> Amounts:
        """For each row and formula, the exclusive and the inclusive value; NaN where there is none."""
        values, totals = {}, {}
        for operand in self.operands:
            scale = _scale(operand.metric)
            values[operand.metric.name] = np.stack(_sums(costs, operand.value, operand.inclusive), axis=1) / scale
            totals[operand.metric.name] = np.array(operand.total / scale)
        found = np.empty((len(costs.context), len(self.formulas), 2))
        for index, amounts in enumerate(evaluate(self.formulas, values, totals)):
            found[:, index] = amounts
        return found

    def of_totals(self, selection: Selection) -> dict[str, float]:
        totals = {metric.name: np.array(total / _scale(metric)) for metric, total in selection.totals.items()}
        return dict(zip(self.names, map(float, evaluate(self.formulas, totals, totals)), strict=True))

    def with_operands(self, selection: Selection) -> "Derived":
        names = dict.fromkeys(name for formula in self.formulas for name in formula.metrics)
        operands = [selection if name == selection.metric.name else selection.with_metric(name) for name in names]
        return self._replace(operands=operands)

    def in_order(self, costs: Costs) -> Costs:
        """The largest exclusive value first, and rows without one last."""
        if self.order is None:
            return costs
        return costs.take(np.argsort(-self.of_costs(costs)[:, self.order, 0], kind="stable"))

    def whole_rows(self, selection: Selection, view: Callable[[Selection], Costs]) -> Costs:
        """For a view whose rows leave out the contexts without cost, where other metrics may well have some."""
        if not self.operands:
            return view(selection)
        costs = _summed_anew(selection, view(self._anywhere(selection)))
        return costs.take(np.flatnonzero(costs.inclusive > 0))

    def whole_tree(self, selection: Selection, view: Callable[[Selection], CostTree], *, by_own: bool) -> CostTree:
        """As `whole_rows`. Siblings are sorted by their inclusive cost, or by their own."""
        if not self.operands:
            return view(selection)
        tree = view(self._anywhere(selection))
        costs = _summed_anew(selection, tree.costs)
        weight = costs.exclusive if by_own else costs.inclusive
        parent, _, rows, _ = trees.depth_first(tree.parent, costs.inclusive > 0, -weight, -costs.inclusive)
        return CostTree(costs.take(rows), parent, tree.depth[rows], weight[rows])

    def _anywhere(self, selection: Selection) -> Selection:
        has_cost = np.any([one.value > 0 for one in (selection, *self.operands)], axis=0)
        return replace(selection, value=has_cost.astype(np.float64))


NOTHING_DERIVED = Derived()


def select_derived(
    database: Database,
    definitions: Sequence[str],
    metric: str | None,
    ranks: Numbers | None,
    threads: Numbers | None,
    *,
    can_order: bool,
) -> tuple[Selection, Derived]:
    """If `metric` is a derived one, the selection is of the first metric in its formula."""
    definitions = ready.spelled_out(definitions, metric if can_order else None, _names(database.whole))
    refuse_left_out(database, " ".join(definitions))
    formulas = parse_formulas(definitions, _names(database))
    order = next((index for index, one in enumerate(formulas) if one.name.upper() == (metric or "").upper()), None)
    if order is not None:
        if not can_order:
            raise HpcscopeError(f"{metric} is derived and does not add up, so only `pyprof top` takes it as --metric")
        metric = next(iter(formulas[order].metrics), None)
    selection = select(database, metric, ranks, threads)
    shares = _shares([offer for offer in ready.offers(_names(database)) if offer.definition in definitions])
    return selection, Derived(formulas, order=order, shares=shares).with_operands(selection)


def unasked(selection: Selection) -> Derived:
    """The ready metrics that are worth showing anyway, still without operands. Those of the chosen metric lead."""
    names = _names(selection.database)
    offers = [offer for offer in ready.offers(names) if offer.ready.is_shown]
    offers.sort(key=lambda offer: selection.metric.name not in (offer.above, offer.below))
    formulas = parse_formulas([offer.definition for offer in offers], names)
    return Derived(formulas, shares=_shares(offers), is_asked_for=False)


def _shares(offers: Sequence[ready.Offer]) -> set[str]:
    return {offer.ready.name for offer in offers if offer.ready.is_share}


def _names(database: Database) -> list[str]:
    return [row.name for row in database.metrics]


def _scale(metric: MetricRow) -> float:
    return 1e9 if metric.unit == NANOSECONDS else 1


def _sums(costs: Costs, value: Amounts, inclusive: Amounts) -> tuple[Amounts, Amounts]:
    owner, member, group, counted = costs.makeup
    own = sum_by(owner, value, len(owner))
    return sum_by(group, own[member], 0)[costs.group], sum_by(group, inclusive[member] * counted, 0)[costs.group]


def _summed_anew(selection: Selection, costs: Costs) -> Costs:
    whole = _sums(costs, selection.value, selection.inclusive)
    off_cpu = _sums(costs, selection.off_cpu, selection.inclusive_off_cpu)
    return Costs(costs.context, *whole, *off_cpu, costs.group, costs.makeup)
