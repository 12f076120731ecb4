"""Every way to use `region`. It prints the same with and without pyrun."""

import asyncio
import contextlib
import inspect
import pickle
import types

from regions import region


@region
def bare(number):
    """Its own words."""
    with region("inner"):
        return number + 1


@region("generator")
def doubled():
    try:
        print((yield 1))
        yield 2
    except KeyError:
        yield 3
    finally:
        print("closed")


@region("coroutine")
async def waits(number):
    await asyncio.sleep(0)
    return number


@region("async generator")
async def counts():
    yield await waits(1)
    yield 2


@region
def down(levels):
    return levels and down(levels - 1)


class Model:
    @region
    @staticmethod
    @types.coroutine
    def pause():
        yield


async def tasks():
    await Model().pause()
    print(await asyncio.gather(waits(1), waits(2)), [number async for number in counts()])


print(bare(1), bare.__doc__, inspect.iscoroutinefunction(waits), inspect.isgeneratorfunction(doubled))
down(4)
steps = doubled()
print(next(steps), steps.send("sent"), steps.throw(KeyError()))
with pickle.loads(pickle.dumps(region("between"))):
    pass
steps.close()
asyncio.run(tasks())
with contextlib.suppress(ZeroDivisionError), region("=raises"):
    print(1 / 0)
