"""Score-P's filter files: which functions to leave out of a measurement.

pyrun imports this before the program starts, so it does without `re` and `dataclasses`.
"""

from __future__ import annotations

import os

from hpcscope.errors import HpcscopeError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

FILES = "FILE"
REGIONS = "REGION"
LARGEST_FILE_MB = 64

_BEGINS = {f"SCOREP_{block}_NAMES_BEGIN": block for block in (FILES, REGIONS)}
_ENDS = {f"SCOREP_{block}_NAMES_END": block for block in (FILES, REGIONS)}
_ACTIONS = ("EXCLUDE", "INCLUDE")
_SPELLINGS = ("MANGLED", "DEMANGLED")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_LONGEST_QUOTE = 60


class Rule:
    """One pattern of a filter. It keeps its backslashes, as C's fnmatch takes it."""

    __slots__ = ("block", "exclude", "line", "mangled", "pattern")

    def __init__(self, block: str, exclude: bool, mangled: bool, pattern: str, line: int = 0) -> None:
        self.block = block
        self.exclude = exclude
        self.mangled = mangled
        self.pattern = pattern
        self.line = line

    def __repr__(self) -> str:
        return f"Rule({self.block!r}, {self.exclude}, {self.mangled}, {self.pattern!r}, {self.line})"

    @property
    def has_parameters(self) -> bool:
        return self.block == REGIONS and not self.mangled and ("(" in self.pattern or ")" in self.pattern)


class Filter:
    """Everything starts included. In each block the last rule that matches decides, and either block can exclude."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = tuple(rules)
        self._files, self._names, self._symbols = _Patterns(), _Patterns(), _Patterns()
        self._signatures = _Patterns()
        for position, rule in enumerate(self.rules):
            patterns = self._files if rule.block == FILES else self._symbols if rule.mangled else self._names
            patterns.add(rule.pattern, position)
            if rule.has_parameters:
                self._signatures.add(rule.pattern, position)

    def excludes(
        self, name: str, mangled: str | None = None, file: str | None = None, signatures: Iterable[str] = ()
    ) -> bool:
        """MANGLED rules see `name` if there is no mangled name. With a `file` of None, no file rule applies.

        Rules with a parenthesis also see the `signatures`.
        """
        if file is not None and self._is_exclusion(self._files.last_match(file)):
            return True
        by_name, by_symbol = self._names.last_match(name), self._symbols.last_match(mangled or name)
        return self._is_exclusion(max(by_name, by_symbol, *map(self._signatures.last_match, signatures)))

    def _is_exclusion(self, position: int) -> bool:
        return position >= 0 and self.rules[position].exclude


class _Patterns:
    """Finds the last of many patterns that matches a name. libc decides, but is asked only about likely ones."""

    def __init__(self) -> None:
        self._exact: dict[str, int] = {}
        # By the start of the pattern, cut to a power of two so that a name has few starts to look up.
        self._wild: dict[str, dict[bytes, tuple[int, str]]] = {}
        self._start_lengths: set[int] = set()
        self._fnmatch: Callable[[bytes, bytes, int], int] | None = None

    def add(self, pattern: str, position: int) -> None:
        pieces = _literal_pieces(pattern)
        if len(pieces) == 1:
            self._exact[pieces[0]] = position
            return
        length = (1 << len(pieces[0]).bit_length()) >> 1
        self._start_lengths.add(length)
        alike = self._wild.setdefault(pieces[0][:length], {})
        alike.pop(_bytes(pattern), None)  # keeps them in the order of their positions
        alike[_bytes(pattern)] = position, max(pieces, key=len)

    def last_match(self, name: str) -> int:
        """The position of that pattern, or -1."""
        last = self._exact.get(name, -1)
        for length in self._start_lengths:
            for pattern, (position, piece) in reversed(self._wild.get(name[:length], {}).items()):
                if position <= last:
                    break
                if piece in name and self._matches(pattern, name):
                    last = position
                    break
        return last

    def _matches(self, pattern: bytes, name: str) -> bool:
        if self._fnmatch is None:
            import ctypes

            self._fnmatch = ctypes.CDLL(None).fnmatch
        return self._fnmatch(pattern, _bytes(name), 0) == 0


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _literal_pieces(pattern: str) -> list[str]:
    """The text between wildcards, as far as the first bracket. One piece means that there is no wildcard."""
    if not any(special in pattern for special in "\\*?["):
        return [pattern]
    pieces: list[list[str]] = [[]]
    letters = iter(pattern)
    for letter in letters:
        escaped = next(letters, "") if letter == "\\" else ""
        if escaped or letter not in "\\*?[":
            pieces[-1].append(escaped or letter)
            continue
        pieces.append([])
        if letter == "[":
            # One that is never closed stands for itself, as in the pieces of an unescaped "f() [with T = int]".
            pieces[-1] += "[" * ("]" not in letters)
            break
    return ["".join(piece) for piece in pieces]


def pattern_for(name: str) -> str:
    """A pattern for this name alone, as a filter file has to spell it."""
    if name in (*_BEGINS, *_ENDS, *_ACTIONS, *_SPELLINGS):
        return f"\\{name}"
    return "".join(map(_spelled, name))


def _spelled(letter: str) -> str:
    if letter == "\\":
        # Two backslashes would escape the space or the line break after them.
        return "[\\\\]"
    if not letter.isprintable():
        return "?"
    return f"\\{letter}" if letter in " #*?[" else letter


def read_filter(path: str | os.PathLike[str]) -> Filter:
    label = printable(os.fspath(path))
    limit = LARGEST_FILE_MB << 20
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise HpcscopeError(f"cannot read the filter {label}: {error.strerror}; check its path") from None
    if len(data) > limit:
        raise HpcscopeError(f"the filter {label} is larger than {LARGEST_FILE_MB} MB; shorten it with wildcards")
    if data.startswith(_UTF16_MARKS):
        return parse_filter(data.decode("utf-16", "replace"), label)
    return parse_filter(data.decode("utf-8", "surrogateescape"), label)


def parse_filter(text: str, label: str) -> Filter:
    """`label` names the text in errors."""
    parser = _Parser(label)
    # Files that were joined with `cat` have byte-order marks in the middle too.
    lines = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        parser.line = number
        if "\0" in line:
            raise parser.error("this is not text", "save the filter as UTF-8")
        for word in _words(line):
            parser.take(word)
    return Filter(parser.rules)


def _words(line: str) -> Iterator[str]:
    """As in Score-P, a space or a # is escaped by any backslash before it, even one that is itself escaped."""
    if "\\" not in line:
        yield from line.partition("#")[0].split()
        return
    start, end = 0, len(line)
    for index, letter in enumerate(line):
        if (letter != "#" and not letter.isspace()) or line[index - 1 : index] == "\\":
            continue
        if letter == "#":
            end = index
            break
        if index > start:
            yield line[start:index]
        start = index + 1
    if end > start:
        yield line[start:end]


class _Parser:
    def __init__(self, label: str) -> None:
        self.label = label
        self.line = 0
        self.rules: list[Rule] = []
        self._block = ""
        self._action = ""
        self._mangled = False

    def error(self, cause: str, remedy: str) -> HpcscopeError:
        return HpcscopeError(f"{self.label}, line {self.line}: {cause}; {remedy}")

    def take(self, word: str) -> None:
        if not self._block:
            if word not in _BEGINS:
                remedy = "begin one with SCOREP_REGION_NAMES_BEGIN or SCOREP_FILE_NAMES_BEGIN, or a comment with #"
                raise self.error(f"{_quoted(word)} is outside a block", remedy)
            self._block, self._action = _BEGINS[word], ""
        elif _ENDS.get(word) == self._block:
            self._block = ""
        elif word in _BEGINS or word in _ENDS:
            raise self.error(f"{word} is inside an open block", f"close that with SCOREP_{self._block}_NAMES_END")
        elif word in _ACTIONS:
            self._action, self._mangled = word, False
        elif not self._action:
            raise self.error(f"{_quoted(word)} belongs to no rule", "put EXCLUDE or INCLUDE, in capitals, before it")
        elif word in _SPELLINGS:
            if self._block == FILES:
                raise self.error(f"{word} applies to regions, not to files", "remove it")
            self._mangled = word == "MANGLED"
        elif word.endswith("\\"):
            raise self.error("a backslash cannot join lines", "remove it, since a rule goes on over lines anyway")
        else:
            self.rules.append(Rule(self._block, self._action == "EXCLUDE", self._mangled, word, self.line))


def _quoted(word: str) -> str:
    return f"'{printable(word[:_LONGEST_QUOTE])}{'...' if len(word) > _LONGEST_QUOTE else ''}'"
