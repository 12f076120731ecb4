"""Simulates a process that uses a GPU as CUDA does, and so knows its waits and its span without any graph."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from causes.simulator import CALL_NS, Job
from hpcscope.runtime import model
from hpcscope.runtime.gpu import model as gpu
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_KERNEL, Kind, Link

LATENCY_NS = 3000
KINDS = {
    "cudaDeviceSynchronize": Kind.SYNC_DEVICE,
    "cudaStreamSynchronize": Kind.SYNC_STREAM,
    "cudaEventSynchronize": Kind.SYNC_EVENT,
}


class GpuJob(Job):
    """One process. The names of its kernels end in `kernel`."""

    def __init__(self, factors=None):
        super().__init__(1, factors)
        self.host = self.ranks[0]
        self.operations, self.links = [], []
        self.free, self.held, self.events = Counter(), Counter(), defaultdict(int)  # until when, by stream or event

    def launch(self, name, ns, stream, *, is_seen=True, through="cudaLaunchKernel"):
        now, ns = self.host.now, round(ns * self.factors.get(name, 1))
        start = max(now, self.free[stream], self.held[stream]) + LATENCY_NS
        context = self.host.context(self.site, through, name) if is_seen else self.host.context(name)
        self.operations.append((start, ns, context, Kind.KERNEL, (start - now) * is_seen, 0, stream, 0))
        self.free[stream] = start + ns
        if is_seen and through == "cudaLaunchKernel":
            self._call(through)
        return start

    def copy(self, ns, stream, *, returns_early=False):
        start = self.launch("copy", ns, stream, through="cudaMemcpy")
        self._call("cudaMemcpy", Link.AWAIT_OWN, stream, until=start if returns_early else self.free[stream])

    def record(self, event, stream):
        self.events[event] = self._done(stream)
        self._call("cudaEventRecord", Link.MARK, stream, event)

    def stream_wait(self, stream, event):
        self.held[stream] = max(self.held[stream], self.events[event])
        self._call("cudaStreamWaitEvent", Link.STREAM_WAIT, stream, event)

    def sync_event(self, event):
        self._call("cudaEventSynchronize", Link.AWAIT_EVENT, event=event, until=self.events[event])

    def sync_stream(self, stream):
        self._call("cudaStreamSynchronize", Link.AWAIT_STREAM, stream, until=self._done(stream))

    def sync_device(self):
        self._call("cudaDeviceSynchronize", Link.AWAIT_DEVICE, until=max(self.free.values(), default=0))

    def poll(self, stream, every_ns):
        self.waits["gpu_polling"] += max(self._done(stream) - self.host.now, 0)
        while self.host.now < self._done(stream):
            self._call("cudaStreamQuery", Link.POLL_STREAM, stream)
            self.host.now += every_ns
        self._call("cudaStreamQuery", Link.AWAIT_STREAM, stream)

    def _done(self, stream):
        return max(self.free[stream], self.held[stream])

    def _call(self, name, link=None, stream=0, event=0, until=0):
        host = self.host
        waited = max(until - host.now, 0)
        self.waits["gpu_blocking"] += waited
        self.waits["gpu_needless"] += CALL_NS * (name in KINDS and not waited)
        host.calls.append((host.now, waited + CALL_NS, host.context(self.site, name)))
        if link is not None:
            self.links.append((host.now, link, 0, stream, event))
        host.now += waited + CALL_NS

    def _process(self, number, start_ns):
        def columns(rows, width):
            return np.array([(0, start_ns + time, *rest) for time, *rest in rows], np.int64).reshape(-1, width).T

        def kind_of(name):
            return GPU_CALL if name.startswith("cuda") else GPU_KERNEL if name.endswith("kernel") else "native"

        names = [path[-1] for path in self.host.paths]
        tallies = [(0, context, KINDS.get(name, Kind.CALL), -1, 1, *[0] * 13) for context, name in enumerate(names)]
        trace = gpu.GpuTrace(gpu.Links(*columns(self.links, 6)), gpu.Operations(*columns(self.operations, 9)))
        return replace(
            super()._process(number, start_ns),
            rank=None,
            mpi=None,
            origins=[model.Label(name, kind_of(name)) for name in names],
            gpu=gpu.GpuWork([gpu.Device("nvidia", 0)], gpu.Tallies(*np.array(tallies, np.int64).T), lambda: trace),
        )
