"""Source files for the profile view, as lines of text and the ranges to colour in them."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, sum_by
from hpcscope.analysis.report.source import lexer_for, split_lines
from hpcscope.viewer.session import Answer, Stored

# In characters. Colouring takes seconds for each million.
LONGEST_COLOURED = 400_000
MOST_STORED = 8_000_000
MOST_STORED_COLOURED = 2_000_000

# By Pygments' kinds of token. The page has a style for each.
_STYLES = {
    "Comment": "comment",
    "Comment.Preproc": "directive",
    "Comment.PreprocFile": "string",
    "Keyword": "keyword",
    "Keyword.Type": "type",
    "Literal.Number": "constant",
    "Literal.String": "string",
    "Name.Function": "definition",
}


def source(database: Database, file: int) -> Answer:
    text = database.source_text(file)
    return {"lines": None} if text is None else _listing(database.files[file].path, text, LONGEST_COLOURED)


def store(selection: Selection) -> Iterator[Stored]:
    """The hottest files first, for as long as there is room."""
    database = selection.database
    file = database.contexts.file
    heat = sum_by(file[file != NONE], selection.value[file != NONE], len(database.files))
    used = 0
    for index in np.argsort(-heat, kind="stable").tolist():
        text = database.source_text(index)
        if text is not None and used + len(text) <= MOST_STORED:
            answer = _listing(database.files[index].path, text, min(LONGEST_COLOURED, MOST_STORED_COLOURED - used))
            used += len(text)
            yield Stored("profile-source", {"file": str(index)}, answer)


def _listing(path: str, text: str, longest_coloured: int) -> Answer:
    """A range is a line from 0, a first and a last column in code points, and a place in `styles`."""
    lines = split_lines(text)
    ranges = list(_ranges(path, lines)) if len(text) <= longest_coloured else []
    return {"lines": lines, "ranges": np.array(ranges, np.int32).ravel(), "styles": list(_STYLES.values())}


def _ranges(path: str, lines: list[str]) -> Iterator[tuple[int, int, int, int]]:
    places = {kind: place for place, kind in enumerate(_STYLES)}
    line = column = 0
    for _, token, text in lexer_for(path).get_tokens_unprocessed("\n".join(lines) + "\n"):
        kinds = (".".join(token[:length]) for length in range(len(token), 0, -1))
        style = next((places[kind] for kind in kinds if kind in places), None)
        for breaks, piece in enumerate(text.split("\n")):
            if breaks:
                line, column = line + 1, 0
            if piece and style is not None:
                yield line, column, column + len(piece), style
            column += len(piece)
