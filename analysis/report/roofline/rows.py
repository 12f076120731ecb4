"""A roofline's loops as a table."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.roofline.model import Point, Roofline
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity
from hpcscope.analysis.report.grid import Column, Grid, time_column
from hpcscope.analysis.report.roofline.words import figure, giga, verdict, whole_percent
from hpcscope.analysis.report.units import percent


class Place(NamedTuple):
    name: str
    function: str
    file: str | None
    line: int | None
    module: str | None

    @property
    def title(self) -> str:
        is_known = self.file and self.line
        where = f"{os.path.basename(self.file or '')}:{self.line}" if is_known else self.name.removeprefix("loop at ")
        return f"{self.function} at {where}"


def place_of(point: Point) -> Place:
    database = point.run.database
    loop = database.loops[database.contexts.loop[point.context]]
    function = database.functions[loop.function]
    file = None if loop.file == NONE else database.files[loop.file].path
    module = None if function.module == NONE else database.modules[function.module].path
    return Place(loop.name, function.name, file, loop.line or None, module)


def _whole(quantity: Quantity) -> Callable[[Point], int | None]:
    return lambda point: round(point.amounts[quantity]) if quantity in point.amounts else None


_FIGURES: dict[Column, Callable[[Point], Any]] = {
    time_column("time", "Time", is_optional=True): lambda point: point.amounts.get(Quantity.TIME),
    Column("share", "Share", percent): lambda point: point.share,
    Column("samples"): lambda point: point.samples,
    Column("threads"): lambda point: point.threads,
    Column("operations"): _whole(Quantity.OPERATIONS),
    Column("single_operations"): _whole(Quantity.SINGLE_OPERATIONS),
    Column("bytes"): _whole(Quantity.MOVED),
    Column("l1_fetched_bytes"): _whole(Quantity.FETCHED_INTO_L1),
    Column("fetched_bytes"): _whole(Quantity.FETCHED),
    Column("operations_per_byte", "FLOP/B", figure): lambda point: point.operations_per(Quantity.MOVED),
    Column("operations_per_fetched_byte", "Memory", figure): lambda point: point.operations_per(Quantity.FETCHED),
    Column("operations_per_second", "GFLOP/s", giga): lambda point: point.per_second(Quantity.OPERATIONS),
    Column("roof", "Roof", giga, is_optional=True): lambda point: point.roof,
    Column("share_of_roof", "Reached", whole_percent): lambda point: point.share_of_roof,
    Column("bound", "Lowest roof"): lambda point: point.bound,
    Column("roof_threads"): lambda point: point.roofs and point.roofs.threads,
}


def loop_grid(roofline: Roofline) -> Grid:
    columns = [Column("", "Loop in"), *map(Column, Place._fields), *_FIGURES, Column("verdict")]
    places = map(place_of, roofline.points)
    rows = [
        (place.title, *place, *(value(point) for value in _FIGURES.values()), verdict(point, roofline.peaks))
        for place, point in zip(places, roofline.points, strict=True)
    ]
    return Grid(columns, rows)
