"""pyrun's command line. getopt and argparse import `re`, which would add a quarter to pyrun's start-up."""

from hpcscope.runtime.failure import LaunchError

# What an option takes. All but an action may stand in a set-up, where a path starts at the set-up's file.
SWITCH, VALUE, SEVERAL, PATH, ACTION = "switch", "value", "several", "path", "action"
NUMBERS_OR_SWITCH = "numbers or switch"  # a word after it that starts with no digit is not its value


class Option:
    def __init__(self, kind: str, short: str = "", *, takes_value: bool = False) -> None:
        self.kind = kind
        self.short = short
        self.takes_value = takes_value or kind not in (SWITCH, ACTION)


OPTIONS = {
    "event": Option(SEVERAL, "e"),
    "trace": Option(SWITCH, "t"),
    "output": Option(PATH, "o"),
    "setup": Option(VALUE, "m"),
    "note": Option(VALUE),
    "retain-recursion": Option(SWITCH, "r"),
    "delay": Option(VALUE),
    "duration": Option(VALUE),
    "delay-sampling": Option(SWITCH, "ds"),
    "ranks": Option(VALUE),
    "fraction": Option(VALUE, "f"),
    "filter": Option(PATH),
    "cache-sizes": Option(NUMBERS_OR_SWITCH),
    "cache-function": Option(VALUE),
    "max-size": Option(VALUE),
    "scratch": Option(PATH),
    "cupti": Option(PATH),
    "quiet": Option(SWITCH, "q"),
    "list-events": Option(ACTION, "L"),
    "collect": Option(ACTION, takes_value=True),
    "include-dir": Option(ACTION),
    "version": Option(ACTION, "V"),
    "help": Option(ACTION, "h"),
}
WITH_VALUE = {name for name, option in OPTIONS.items() if option.takes_value}
SHORT_FORMS = {option.short: name for name, option in OPTIONS.items() if option.short}


def _unknown(option: str) -> LaunchError:
    import difflib

    known = [*(f"--{name}" for name in OPTIONS), "-ds"]
    nearest = difflib.get_close_matches(option, known, n=1)
    return LaunchError(
        f"unknown option {option}; {f'did you mean {nearest[0]}? ' if nearest else ''}see `pyrun --help`"
    )


def _split(word: str) -> list[tuple[str, str | None]]:
    """The options in one word, as in --output=m or -tom, and any value attached to the last."""
    if word.startswith("--"):
        name, equals, value = word[2:].partition("=")
        if name not in OPTIONS:
            raise _unknown(f"--{name}")
        if equals and name not in WITH_VALUE:
            raise LaunchError(f"--{name} takes no value; leave out ={value}")
        return [(name, value if equals else None)]
    if word[1:] in OPTIONS:  # -trace, which would otherwise read as -t -r ...
        raise _unknown(word)
    found: list[tuple[str, str | None]] = []
    rest = word[1:]
    while rest:
        letters = next((letters for letters in SHORT_FORMS if rest.startswith(letters)), None)
        if letters is None:
            raise _unknown(word)
        name, rest = SHORT_FORMS[letters], rest[len(letters) :]
        if name in WITH_VALUE:
            return [*found, (name, rest or None)]
        found.append((name, None))
    return found


def parse_options(arguments: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's values by its long name, and the command."""
    options: dict[str, list[str]] = {}
    words = list(arguments)
    while words and words[0].startswith("-") and words[0] != "-":
        word = words.pop(0)
        if word == "--":
            break
        for name, value in _split(word):
            is_bare = OPTIONS[name].kind == NUMBERS_OR_SWITCH and not (words and words[0][:1].isdigit())
            if name in WITH_VALUE and value is None and not is_bare:
                if not words:
                    raise LaunchError(f"{word} requires a value; see `pyrun --help`")
                value = words.pop(0)
            options.setdefault(name, []).append(value or "")
    return options, words
