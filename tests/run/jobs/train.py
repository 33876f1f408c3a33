"""An ordinary DDP job that knows nothing of Laggard, with one fault planted on rank 1."""

import argparse
import gc
import os
import signal
import time

import torch
import torch.distributed as dist
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--fault", default="none")
parser.add_argument("--steps", type=int, default=30)
parser.add_argument("--workers", type=int, default=0)
parser.add_argument("--start-workers", default=None)
parser.add_argument("--fork", type=int, help="start this many ranks, in place of a launcher")
args = parser.parse_args()

BATCH = 4
FAULT_STEP = 12


def has_fault(name):
    return args.fault == name and dist.get_rank() == 1


class Samples(torch.utils.data.Dataset):
    def __init__(self):
        self.delay = 0.04 if has_fault("loader") else 0
        self.hangs = has_fault("hang")

    def __len__(self):
        return args.steps * BATCH

    def __getitem__(self, index):
        if self.hangs and index == (FAULT_STEP - 1) * BATCH:
            print("hanging", flush=True)
            time.sleep(600)
        time.sleep(self.delay)
        return torch.full((16,), float(index % 7))


class DeviceTime(torch.autograd.Function):
    """Sleeps where a device would compute, so that a busy machine changes little."""

    @staticmethod
    def forward(context, tensor):
        time.sleep(0.03)
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(0.13 if has_fault("compute") else 0.05)
        return gradient


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 1)
        self.calls = 0

    def forward(self, batch):
        self.calls += 1
        if self.calls == FAULT_STEP and has_fault("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if self.calls == FAULT_STEP and has_fault("raise"):
            raise ValueError("a bad sample")
        return self.second(DeviceTime.apply(self.first(batch)))


def train(rank=-1, store=None):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=args.fork or -1)
    model = nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    loader = torch.utils.data.DataLoader(
        Samples(), BATCH, num_workers=args.workers, multiprocessing_context=args.start_workers
    )
    gc.collect()
    dist.barrier()
    for step, batch in enumerate(loader, 1):
        if step == FAULT_STEP and has_fault("leave"):
            return
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == FAULT_STEP and dist.get_rank() == 0:
            print("under way", flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    if args.fork:
        import torch._dynamo  # Optimizers import it: once is cheaper than once a rank.

        store = f"file://{os.getcwd()}/store-{os.getpid()}"
        torch.multiprocessing.start_processes(train, (store,), args.fork, start_method="fork")
    else:
        train()
