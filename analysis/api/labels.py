"""Columns of names in place of the database's ids."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hpcscope.analysis.api.nodes import Nodes, nodes_by
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Ids, follow


def optional(numbers: Ids, missing: int = NONE) -> pa.Array:
    return pa.array(numbers, pa.int64(), mask=numbers == missing)


class Texts:
    """A text for each id. NONE gives null."""

    def __init__(self, texts: Sequence[str]) -> None:
        distinct = sorted(set(texts))
        place = {text: index for index, text in enumerate(distinct)}
        self.numbers = np.array([*(place[text] for text in texts), NONE], np.int64)  # in alphabetical order
        self._distinct = pa.array(distinct, pa.string())

    def encoded(self, ids: Ids) -> pa.DictionaryArray:
        """For long tables, since a template's name may have thousands of letters."""
        numbers = self.numbers[ids]
        return pa.DictionaryArray.from_arrays(pa.array(numbers, pa.int32(), mask=numbers == NONE), self._distinct)

    def plain(self, ids: Ids) -> pa.Array:
        return self._distinct.cast(pa.large_string()).take(optional(self.numbers[ids]))


class Labels:
    """Ids are the same in every selection of a run, so they share one of these."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.rank_of_profile = np.array([NONE if row.rank is None else row.rank for row in database.profiles], np.int64)
        self._thread_of_profile = np.array([row.thread for row in database.profiles], np.int64)

    @cached_property
    def names(self) -> Texts:
        """Of functions, and after them of loops."""
        return Texts([*(row.name for row in self.database.functions), *(row.name for row in self.database.loops)])

    @cached_property
    def call_paths(self) -> Nodes:
        return nodes_by(self.database.contexts, "function")

    @cached_property
    def _files(self) -> Texts:
        return Texts([row.path for row in self.database.files])

    def places(self, context: Ids) -> dict[str, Any]:
        """As the reports name them: a line goes by its function's name."""
        database, contexts = self.database, self.database.contexts
        function, loop = contexts.function[context], contexts.loop[context]
        module = np.array([row.module for row in database.functions], np.int64)[function]
        return {
            "name": self.names.plain(np.where(loop == NONE, function, len(database.functions) + loop)),
            "file": self._files.plain(contexts.file[context]),
            "line": optional(contexts.line[context], 0),
            "module": Texts([row.path for row in database.modules]).plain(module),
        }

    def who(self, profile: Ids) -> dict[str, Any]:
        return {
            "profile": optional(profile),
            "rank": optional(follow(self.rank_of_profile, profile)),
            "thread": optional(follow(self._thread_of_profile, profile)),
        }

    def what(self, context: Ids) -> dict[str, Any]:
        nodes = self.call_paths
        return {
            "node": optional(follow(nodes.context, follow(nodes.of_context, context))),
            "name": self.names.encoded(follow(self.database.contexts.function, context)),
        }

    def where(self, context: Ids) -> dict[str, Any]:
        contexts = self.database.contexts
        return {
            "file": self._files.encoded(follow(contexts.file, context)),
            "line": optional(follow(contexts.line, context).clip(0), 0),
        }
