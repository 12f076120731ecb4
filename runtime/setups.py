"""Named set-ups in hpcscope.toml, whose keys are the long options of pyrun. A plain run never imports this."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.options import ACTION, NUMBERS_OR_SWITCH, OPTIONS, PATH, SEVERAL, SWITCH
from hpcscope.runtime.request import Request
from hpcscope.runtime.trials.project import SETUPS_FILE, find_upwards

Options = dict[str, list[str]]

TABLE = "setup"
KEYS = [name for name, option in OPTIONS.items() if option.kind != ACTION and name != "setup"]
EITHER_OR = {"ranks", "fraction"}
LARGEST_FILE_KB = 256
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def _remedy(wrong: str, choices: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wrong.lower().lstrip("-"), by_lower_case, n=1)
    return f"did you mean {by_lower_case[close[0]]}?" if close else f"choose among {', '.join(by_lower_case.values())}"


def _read(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):  # opening a pipe would hang
        raise LaunchError(f"{path} is not a file; replace it with one")
    try:
        with open(path, "rb") as file:
            data = file.read((LARGEST_FILE_KB << 10) + 1)
    except OSError as error:
        raise LaunchError(f"cannot read {path}: {error.strerror}; check its permissions") from None
    if len(data) > LARGEST_FILE_KB << 10:
        raise LaunchError(f"{path} is larger than {LARGEST_FILE_KB} KB; keep only set-ups in it")
    try:
        text = data.decode("utf-16" if data.startswith(_UTF16_MARKS) else "utf-8-sig", "surrogateescape")
        # A Decimal keeps its digits, where a float would be spelled 1e-05.
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"), parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        remedy = "replace its no-break spaces" if "\xa0" in text else 'write lines such as event = "IO"'
        raise LaunchError(f"{path} is not valid TOML: {error}; {remedy}") from None
    except (ValueError, RecursionError, ArithmeticError):
        raise LaunchError(f"{path} is not valid TOML; save it as UTF-8, with plain numbers and lists") from None


def _where_it_belongs(key: str, value: object) -> str:
    if not isinstance(value, dict):
        return f"put it under [{TABLE}.NAME]"
    inner = next((name for name, table in value.items() if isinstance(table, dict)), key)
    return f"did you mean [{TABLE}.{inner}]?"


class Setups:
    def __init__(self, path: str) -> None:
        self.path = path
        document = _read(path)
        for key, value in document.items():
            if key != TABLE:
                raise LaunchError(f"{path}: unknown key {key}; {_where_it_belongs(key, value)}")
        self._tables = document.get(TABLE, {})
        if not isinstance(self._tables, dict):
            raise LaunchError(f"{path}: {TABLE} holds no named set-ups; start each with [{TABLE}.NAME]")
        for name, table in self._tables.items():
            if not isinstance(table, dict):
                raise LaunchError(f"{path}: {TABLE}.{name} is not a set-up; put its keys under [{TABLE}.NAME]")

    @property
    def names(self) -> list[str]:
        return list(self._tables)

    def options(self, name: str) -> Options:
        """As `parse_options` would give them."""
        if name not in self._tables:
            remedy = _remedy(name, self.names) if self.names else f"add [{TABLE}.{name}] to it"
            raise LaunchError(f"{self.path} has no set-up {name}; {remedy}")
        options = self._written(name)
        for key in (key for key in options if OPTIONS[key].kind == PATH):
            path = os.path.expanduser(os.path.expandvars(options[key][0]))
            if "$" in path:
                raise self.mistake(name, key, f"{path} names a variable that is not set; set it, or write the path out")
            options[key] = [os.path.join(os.path.dirname(self.path), path)]
        return options

    def _written(self, name: str) -> Options:
        options = {}
        for key, value in self._tables[name].items():
            if key not in KEYS:
                short = [long for long in KEYS if OPTIONS[long].short == key.lstrip("-")]
                raise LaunchError(f"{self.path}: unknown key {TABLE}.{name}.{key}; {_remedy([*short, key][0], KEYS)}")
            try:
                if words := _words(OPTIONS[key].kind, value):
                    options[key] = words
            except LaunchError as error:
                raise self.mistake(name, key, str(error)) from None
        return options

    def mistakes(self) -> list[str]:
        """In keys and kinds of value. Events and variables can be judged only where the job runs."""
        found = []
        for name in self.names:
            try:
                self._written(name)
            except LaunchError as error:
                found.append(str(error))
        return found

    def mistake(self, name: str, key: str, message: str) -> LaunchError:
        return LaunchError(f"{self.path}: {TABLE}.{name}.{key}: {message}")


def _words(kind: str, value: object) -> list[str]:
    if kind == SWITCH or (kind == NUMBERS_OR_SWITCH and isinstance(value, bool)):
        if not isinstance(value, bool):
            raise LaunchError("this is a switch; write true or false, without quotes")
        return [""] * value
    if kind == PATH and not (isinstance(value, str) and value):
        raise LaunchError("this takes one path; write it in quotes")
    words = [_word(item) for item in (value if isinstance(value, list) else [value])]
    return words if kind == SEVERAL else [",".join(words)]  # as ranks = [0, "4-7"] stands for --ranks 0,4-7


def _word(value: object) -> str:
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 100:
        return f"{value:f}"
    if type(value) is int and abs(value) < 10**100:
        return str(value)
    if isinstance(value, str) and "\0" not in value:
        return value
    raise LaunchError("this takes a text or a number; write in quotes what would follow the option")


def _event_name(text: str) -> str:
    return text.partition("@")[0].partition(",")[0]


def _merged(stored: Options, typed: Options) -> Options:
    """What was typed wins. An event takes the place of its namesake only."""
    displaced = EITHER_OR if EITHER_OR & typed.keys() else set()
    merged = {key: words for key, words in stored.items() if key not in displaced} | typed
    names = set(map(_event_name, typed.get("event", [])))
    kept = [event for event in stored.get("event", []) if _event_name(event) not in names]
    return merged | ({"event": [*kept, *typed["event"]]} if "event" in typed else {})


def _objection(options: Options) -> str | None:
    try:
        Request(options)
    except LaunchError as error:
        return str(error)
    return None


def _key_at_fault(stored: Options, message: str) -> str | None:
    """The one without which the objection goes away. Other options depend on the events, so those are tried last."""
    if _objection(stored) != message:
        return None
    keys = sorted(stored, key=lambda key: key == "event")
    return next((key for key in keys if _objection({k: stored[k] for k in keys if k != key}) != message), None)


def _find(name: str) -> str:
    passed_over: list[str] = []
    folder = os.getcwd()
    if path := find_upwards(SETUPS_FILE, folder, passed_over):
        return path
    if passed_over:
        raise LaunchError(f"{passed_over[0]} is another user's, so it is ignored; to use it, copy it or link to it")
    raise LaunchError(f"-m {name} needs an {SETUPS_FILE} in {folder} or above it; write one with [{TABLE}.{name}]")


def request_with_setup(typed: Options) -> Request:
    if len(typed["setup"]) > 1:
        raise LaunchError("-m is given twice; name one set-up")
    (name,) = typed["setup"]
    setups = Setups(_find(name))
    stored = setups.options(name)
    try:
        return Request(_merged(stored, typed))
    except LaunchError as error:
        key = _key_at_fault(stored, str(error))
        raise setups.mistake(name, key, str(error)) if key else error from None
