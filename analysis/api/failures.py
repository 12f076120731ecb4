"""The boundary of the API, where expected failures become one exception."""

import contextlib
from collections.abc import Iterator

from hpcscope.errors import HpcscopeError


@contextlib.contextmanager
def one_kind_of_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HpcscopeError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
