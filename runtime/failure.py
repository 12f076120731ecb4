"""pyrun's own failures. Their exit statuses are those of `env` and `timeout`, which programs rarely use."""

from hpcscope.errors import HpcscopeError

FAILED = 125
NOT_EXECUTABLE = 126
NOT_FOUND = 127


class LaunchError(HpcscopeError):
    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(message)
        self.status = status
