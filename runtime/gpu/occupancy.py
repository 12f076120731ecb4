"""Theoretical occupancy: how many of a kernel's warps fit on one multiprocessor at once.

It assumes the largest split for shared memory, which is what the driver picks unless the program asks for another.
"""

import numpy as np

from hpcscope.runtime.gpu.model import Column, Device

# NVIDIA's GPUs hand out registers and shared memory in these units.
REGISTER_UNIT = 256
REGISTER_FILES = 4
SHARED_UNIT_BYTES = {7: 256}
LATER_SHARED_UNIT_BYTES = 128
RESERVED_SHARED_BYTES = 1024  # of each block, from compute capability 8 on


def _round_up(values: Column, unit: int) -> Column:
    return -(-values // unit) * unit


def resident_warps(device: Device, threads: Column, registers: Column, shared_bytes: Column, blocks: Column) -> Column:
    """`blocks` is the vendor's own figure, where there is one. Gives 0 where the answer is not known."""
    if not device.warp_threads or not device.most_warps:
        return np.zeros_like(threads)
    warps = -(-threads // device.warp_threads)
    if device.vendor == "nvidia":
        blocks = _resident_blocks(device, np.maximum(warps, 1), registers, shared_bytes)
    return (blocks * warps).clip(0, device.most_warps)


def _resident_blocks(device: Device, warps: Column, registers: Column, shared_bytes: Column) -> Column:
    warp_registers = np.maximum(_round_up(registers * device.warp_threads, REGISTER_UNIT), 1)
    warps_by_registers = device.most_registers // REGISTER_FILES // warp_registers * REGISTER_FILES
    shared = shared_bytes + (RESERVED_SHARED_BYTES if device.compute_major >= 8 else 0)
    shared = _round_up(shared, SHARED_UNIT_BYTES.get(device.compute_major, LATER_SHARED_UNIT_BYTES))
    by_shared = device.most_shared_bytes // np.maximum(shared, 1)
    by_warps = np.minimum(warps_by_registers, device.most_warps) // warps
    fitting: Column = np.minimum(np.minimum(by_warps, by_shared), device.most_blocks)
    return fitting
