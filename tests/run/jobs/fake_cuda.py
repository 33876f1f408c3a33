"""Real DDP on two ranks, with a fake of CUDA's events and of NCCL's futures under the hooks.

Kernels take no host time, so the hosts run ahead and launch each collective together. Only the device's
timeline shows that rank 1 is slow. The fake refuses what CUDA refuses, and has no way to synchronise."""

import contextlib
import json
import multiprocessing
import os
import sys
import time

import torch
import torch._dynamo
import torch.distributed as dist

phases = sys.modules["laggard_hooks.phases"]
device = sys.modules["laggard_hooks.device"]

STEPS = 24
MS = 1_000_000
TRANSFER = 5 * MS


class Stream:
    def __init__(self, _device=None):
        self.busy_until = 0

    def run(self, nanoseconds):
        self.busy_until = max(self.busy_until, time.monotonic_ns()) + nanoseconds
        return self.busy_until


class Event:
    made = 0

    def __init__(self, enable_timing):
        assert enable_timing
        Event.made += 1

    def record(self, stream):
        assert not Cuda.capturing
        self.time = stream.run(0)

    def query(self):
        assert not Cuda.capturing
        return self.time <= time.monotonic_ns()

    def elapsed_time(self, later):
        assert self.query() and later.query()
        return float(torch.tensor((later.time - self.time) / MS * (1 + 20e-6), dtype=torch.float32))


class Cuda:
    Stream, Event = Stream, Event
    capturing = False
    training = current = Stream()
    nccl = Stream()

    current_stream = staticmethod(lambda _device: Cuda.current)
    is_current_stream_capturing = staticmethod(lambda: Cuda.capturing)
    get_device_name = staticmethod(lambda _device: "Fake GPU")


class Work:
    """Starts when the training stream reaches it, and ends a transfer after the last rank's has."""

    def __init__(self, peer, arrivals):
        arrival = max(Cuda.training.run(0), Cuda.nccl.busy_until)
        peer.send(arrival)
        Cuda.nccl.busy_until = max(arrival, peer.recv()) + TRANSFER
        arrivals.append((arrival, Cuda.nccl.busy_until))

    def get_future(self):
        return self

    def wait(self):
        Cuda.training.busy_until = Cuda.nccl.busy_until

    def add_done_callback(self, callback):
        Cuda.current = Cuda.nccl
        callback(self)
        Cuda.current = Cuda.training


class Kernels(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor):
        Cuda.training.run(20 * MS)
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        Cuda.training.run((30 + 40 * dist.get_rank()) * MS)
        return gradient


class Model(torch.nn.Linear):
    def forward(self, batch):
        return Kernels.apply(super().forward(batch))


def synchronise():
    time.sleep(max(Cuda.training.busy_until - time.monotonic_ns(), 0) / 1e9 + 0.001)


@contextlib.contextmanager
def on_fake_device(peer, arrivals):
    loop, after_backward = phases.loop, phases.loop.after_backward

    def wait_for_buckets():
        Cuda.training.busy_until = Cuda.nccl.busy_until
        after_backward()

    loop.device, loop.after_backward = device.Timeline(Cuda, 0), wait_for_buckets
    torch.Tensor.is_cuda = True
    dist.Work.unbox = lambda _boxed: Work(peer, arrivals)
    yield
    synchronise()
    loop.device.read()


def train(rank, store, pipes):
    torch.set_num_threads(1)
    dist.ProcessGroup.name = lambda _group: "nccl"
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Model(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), 0.01, foreach=False)
    optimizer.register_step_pre_hook(lambda *_: Cuda.training.run(5 * MS) and None)
    for _ in range(2):  # DDP rebuilds its buckets in its second step.
        model(torch.ones(4)).sum().backward()
    synchronise()
    arrivals = []
    with on_fake_device(pipes[rank], arrivals):
        for step in range(1, STEPS + 1):
            model(torch.ones(4)).sum().backward()
            optimizer.step()
            if step % 4 == 0:
                synchronise()
        Cuda.capturing = True
        model.module(torch.ones(4))
        Cuda.capturing = False
    with open(f"truth{rank}.json", "w") as file:
        json.dump({"collectives": arrivals, "events": Event.made}, file)


if __name__ == "__main__":
    store = f"file://{os.getcwd()}/store-{os.getpid()}"
    torch.multiprocessing.start_processes(train, (store, multiprocessing.Pipe()), 2, start_method="fork")
