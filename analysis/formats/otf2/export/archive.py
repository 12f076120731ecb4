"""What the writers of threads and streams share."""

from otf2 import Type

from hpcscope.analysis.database.schema import OpenmpEvents
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.formats.otf2.export.catalog import Catalog
from hpcscope.analysis.formats.otf2.export.counters import counters_if_they_fit
from hpcscope.analysis.formats.otf2.export.encoding import Encoder
from hpcscope.analysis.formats.otf2.export.regions import Regions
from hpcscope.analysis.formats.otf2.export.system import System
from hpcscope.analysis.formats.otf2.references import Reference


class Archive:
    def __init__(self, selection: Selection, encoder: Encoder) -> None:
        self.selection, self.database, self.encoder = selection, selection.database, encoder
        self.notes: list[str] = []
        self.catalog = Catalog()
        self.system = System(selection, self.catalog)
        self.regions = Regions(self.database, self.catalog)
        self.counters = counters_if_they_fit(self.database, self.catalog, self.notes)
        self.openmp_events = self.database.lookup(OpenmpEvents, OpenmpEvents)
        self.attribute(Reference.CALL)  # by which the importer knows our exports

    def attribute(self, reference: Reference, repeat: int = 0) -> int:
        name = f"{reference} {repeat + 1}" if repeat else reference.value
        return self.catalog.shared(
            "Attribute", name, "", Type.LOCATION if reference == Reference.HOLDS else Type.UINT64
        )
