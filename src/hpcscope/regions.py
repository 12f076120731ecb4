"""Named regions for hpcscope. Without pyrun they do nothing. BSD-3-Clause.

This file needs only Python 3.10, and may be copied into a program whose interpreter lacks hpcscope.
"""

# pyrun itself imports this, so every module that takes time to load is imported late.
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])
    Calls = tuple[Callable[[bytes], object], Callable[[bytes], object]]

# Flags of code objects. inspect has them too, but takes 30 ms to import.
_GENERATOR, _COROUTINE, _ITERABLE_COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x100, 0x200

_calls: "Calls | None" = None


def _find_calls() -> "Calls":
    global _calls
    _calls = len, len  # the cheapest way to do nothing with a name
    if "HPCSCOPE_DIRECTORY" in os.environ:
        try:
            import ctypes

            shim = ctypes.PyDLL(None)  # which keeps the interpreter's lock
            _calls = shim.hpcscope_measurement_region_begin, shim.hpcscope_measurement_region_end
        except (ImportError, OSError, AttributeError):
            pass
    return _calls


class Region:
    """It has no state, so one may be entered again, and by several threads."""

    __slots__ = ("_begin", "_end", "_name")

    def __init__(self, name: str) -> None:
        self._name = name.encode(errors="backslashreplace")
        self._begin, self._end = _calls or _find_calls()

    def __reduce__(self) -> "tuple[type[Region], tuple[str]]":
        return Region, (self._name.decode(),)

    def __enter__(self) -> None:
        self._begin(self._name)

    def __exit__(self, *exception: object) -> None:
        self._end(self._name)

    def __call__(self, function: "Function") -> "Function":
        if isinstance(function, type):
            raise TypeError(f"a region cannot decorate the class {function.__name__}; decorate its methods")
        if self._begin is len:
            return function
        import functools

        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(self(function.__func__))
        return functools.wraps(function)(_wrapper(self, function))  # type: ignore[return-value]


def _stepper(region: Region) -> "Callable[[Any], Generator[Any, Any, Any]]":
    """Runs a generator or an awaitable, with the region open only while that is not suspended."""
    import types

    @types.coroutine
    def hpcscope_in_region(steps: "Any") -> "Generator[Any, Any, Any]":
        resume, value = steps.send, None
        while True:
            try:
                with region:
                    value = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = steps.send, (yield value)
            except GeneratorExit:
                with region:
                    steps.close()
                raise
            except BaseException as error:
                resume, value = steps.throw, error

    return hpcscope_in_region


def _code_flags(function: "Any") -> int:
    """Those of what a partial or a bound method calls in the end."""
    while not hasattr(function, "__code__") and callable(getattr(function, "func", None)):
        function = function.func
    return int(getattr(getattr(function, "__code__", None), "co_flags", 0))


def _wrapper(region: Region, function: "Callable[..., Any]") -> "Callable[..., Any]":
    """Of the same kind as the function. pyprof leaves frames named hpcscope_in_region out of call paths."""
    stepped = _stepper(region)

    def plain(*arguments: "Any", **options: "Any") -> "Any":
        with region:
            return function(*arguments, **options)

    def generator(*arguments: "Any", **options: "Any") -> "Any":
        return (yield from stepped(function(*arguments, **options)))

    async def coroutine(*arguments: "Any", **options: "Any") -> "Any":
        return await stepped(function(*arguments, **options))  # type: ignore[misc]

    async def async_generator(*arguments: "Any", **options: "Any") -> "Any":
        items = function(*arguments, **options)
        step = items.asend(None)
        while True:
            try:
                item = await stepped(step)  # type: ignore[misc]
            except StopAsyncIteration:
                return
            try:
                step = items.asend((yield item))
            except GeneratorExit:
                await stepped(items.aclose())  # type: ignore[misc]
                raise
            except BaseException as error:
                step = items.athrow(error)

    flags = _code_flags(function)
    kinds = (_GENERATOR, generator), (_COROUTINE, coroutine), (_ASYNC_GENERATOR, async_generator)
    wrapper = next((wrapper for kind, wrapper in kinds if flags & kind), plain)
    names = {key: "hpcscope_in_region" for key in ("co_name", "co_qualname") if hasattr(wrapper.__code__, key)}
    awaitable = flags & _ITERABLE_COROUTINE
    wrapper.__code__ = wrapper.__code__.replace(co_flags=wrapper.__code__.co_flags | awaitable, **names)  # type: ignore[arg-type]
    return wrapper


if TYPE_CHECKING:

    @overload
    def region(name: str) -> Region: ...
    @overload
    def region(name: Function) -> Function: ...


def region(name: "Any") -> "Any":
    """A named region: `with region("solve"):`, `@region("solve")`, or `@region` for the function's own name."""
    if isinstance(name, str):
        return Region(name)
    if not hasattr(name, "__qualname__"):
        raise TypeError(f"a region needs a name or a function, not {type(name).__name__}")
    return Region(name.__qualname__)(name)
