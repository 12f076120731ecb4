"""The one family of expected failures."""


class HpcscopeError(Exception):
    """A failure that the user can act on. Its message is one line: the cause, then the remedy."""


class FormatTooNewError(HpcscopeError):
    def __init__(self, path: object, found: object, known: int) -> None:
        super().__init__(path, found, known)

    def __str__(self) -> str:
        path, found, known = self.args
        return f"{path} has format version {found}, but this hpcscope reads up to version {known}; upgrade hpcscope"


def printable(text: str) -> str:
    """Escape what a terminal would obey or could not encode: control characters and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
