"""pyrun's command line. getopt and argparse import `re`, which would add a quarter to pyrun's start-up."""

from hpcscope.runtime.failure import LaunchError

WITH_VALUE = {
    "event",
    "output",
    "delay",
    "duration",
    "max-size",
    "scratch",
    "collect",
    "cupti",
    "ranks",
    "fraction",
    "filter",
    "cache-sizes",
    "cache-function",
}
SHORT_FORMS = {
    "e": "event",
    "t": "trace",
    "o": "output",
    "r": "retain-recursion",
    "ds": "delay-sampling",
    "f": "fraction",
    "q": "quiet",
    "L": "list-events",
    "V": "version",
    "h": "help",
}
NAMES = {*WITH_VALUE, *SHORT_FORMS.values(), "include-dir"}


def _unknown(option: str) -> LaunchError:
    import difflib

    known = [*(f"--{name}" for name in NAMES), "-ds"]
    nearest = difflib.get_close_matches(option, known, n=1)
    return LaunchError(
        f"unknown option {option}; {f'did you mean {nearest[0]}? ' if nearest else ''}see `pyrun --help`"
    )


def _split(word: str) -> list[tuple[str, str | None]]:
    """The options in one word, as in --output=m or -tom, and any value attached to the last."""
    if word.startswith("--"):
        name, equals, value = word[2:].partition("=")
        if name not in NAMES:
            raise _unknown(f"--{name}")
        if equals and name not in WITH_VALUE:
            raise LaunchError(f"--{name} takes no value; leave out ={value}")
        return [(name, value if equals else None)]
    if word[1:] in NAMES:  # -trace, which would otherwise read as -t -r ...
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
            is_bare = name == "cache-sizes" and not (words and words[0][:1].isdigit())
            if name in WITH_VALUE and value is None and not is_bare:
                if not words:
                    raise LaunchError(f"{word} requires a value; see `pyrun --help`")
                value = words.pop(0)
            options.setdefault(name, []).append(value or "")
    return options, words
