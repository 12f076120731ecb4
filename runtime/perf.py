"""Tries a perf event as the shim will open it, so that a failure is explained before the program starts."""

import ctypes
import errno
import os

SYSTEM_CALL = {"x86_64": 298, "aarch64": 241}
DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR, BY_FREQUENCY = 1 << 0, 1 << 5, 1 << 6, 1 << 10


class Attributes(ctypes.Structure):
    """The start of struct perf_event_attr, with room for libpfm4 to write the rest."""

    _fields_ = (
        ("type", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        ("config", ctypes.c_uint64),
        ("period", ctypes.c_uint64),
        ("sample_type", ctypes.c_uint64),
        ("read_format", ctypes.c_uint64),
        ("flags", ctypes.c_uint64),
        ("wakeup", ctypes.c_uint64),
        ("config1", ctypes.c_uint64),
        ("config2", ctypes.c_uint64),
        ("rest", ctypes.c_uint64 * 23),
    )


def _kernel_setting(name: str) -> int:
    try:
        with open(f"/proc/sys/kernel/{name}") as file:
            return int(file.read())
    except (OSError, ValueError):
        return 0


def _explain(error: int, frequency: int) -> str:
    if error in (errno.EACCES, errno.EPERM):
        level = _kernel_setting("perf_event_paranoid")
        cause = f"kernel.perf_event_paranoid is {level}, and 2 would do" if level > 2 else "containers often do that"
        return f"perf events are forbidden here ({cause})"
    if error == errno.ENOSYS:
        return "this kernel or container has no perf events"
    if error == errno.EINVAL and frequency > (most := _kernel_setting("perf_event_max_sample_rate")) > 0:
        return f"the kernel allows at most {most} samples a second"
    if error in (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP, errno.EINVAL):
        return "this machine has no such counter, as virtual machines often do not"
    return os.strerror(error)


def objection(code: tuple[int, ...], period: int, frequency: int) -> str | None:
    """Why the event cannot be sampled, or None if it can."""
    attributes = Attributes(size=Attributes.rest.offset, period=period or frequency)
    attributes.type, attributes.config, attributes.config1, attributes.config2 = code
    attributes.flags = DISABLED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR | (BY_FREQUENCY if frequency else 0)
    this_thread, any_cpu, no_group, no_flags = map(ctypes.c_long, (0, -1, -1, 0))
    number = ctypes.c_long(SYSTEM_CALL[os.uname().machine])
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.syscall(number, ctypes.byref(attributes), this_thread, any_cpu, no_group, no_flags)
    if descriptor < 0:
        return _explain(ctypes.get_errno(), frequency)
    os.close(descriptor)
    return None
