"""Trains in many styles on two ranks, and prints a digest of each one's parameters."""

import copy
import hashlib
import os
import pickle
import sys

import laggard
import torch
import torch._dynamo
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

STEPS = 4
BACKEND = os.environ.get("COMPILE_BACKEND", "aot_eager")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(12))
        self.dropout = nn.Dropout(0.1)

    def forward(self, batch):
        for layer in self.layers:
            batch = self.dropout(layer(batch).tanh())
        return batch


def batches(count=STEPS):
    generator = torch.Generator().manual_seed(dist.get_rank())
    return torch.utils.data.DataLoader(torch.randn(count * 8, 32, generator=generator), 8, shuffle=True)


def loop(model, *optimizers, call=None):
    optimizers = optimizers or [torch.optim.Adam(model.parameters())]
    for batch in batches():
        (call or model)(batch).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return model


def ddp():
    model = nn.Sequential(Model(), nn.BatchNorm1d(32))
    return loop(DistributedDataParallel(model, bucket_cap_mb=0.01))


def fsdp2():
    model = Model()
    for layer in model.layers[:3]:
        fully_shard(layer)
    return loop(fully_shard(model))


def compiled_model():
    return loop(torch.compile(DistributedDataParallel(Model()), backend=BACKEND))


def compiled_whole():
    return loop(torch.compile(nn.Sequential(Model()), backend=BACKEND, fullgraph=True))


def compiled_step():
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    @torch.compile(backend=BACKEND)
    def step(batch):
        mean = functional.all_reduce(batch, "sum", dist.group.WORLD) / 2
        model(batch - mean).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    for batch in batches():
        step(batch)
    return model


def two_optimizers():
    model = DistributedDataParallel(Model())
    parameters = list(model.parameters())
    return loop(model, torch.optim.Adam(parameters[:4]), torch.optim.SGD(parameters[4:], 0.1, 0.9))


def own_hook():
    def hook(calls, bucket):
        calls.append(1)
        return default_hooks.fp16_compress_hook(None, bucket)

    calls = []
    model = DistributedDataParallel(Model())
    model.register_comm_hook(calls, hook)
    loop(model)
    assert len(calls) == STEPS
    return model


def accumulation():
    model = DistributedDataParallel(Model())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for index, batch in enumerate(batches(3 * STEPS), 1):
        if index % 3:
            with model.no_sync():
                model(batch).sum().backward()
        else:
            model(batch).sum().backward()
            optimizer.step()
    return model


def layers_called_directly():
    model = Model()
    return loop(model, call=model.forward)


def by_hand():
    """Collectives called from Python, an evaluation and checkpoints."""
    model = loop(Model())
    rank = dist.get_rank()
    work = dist.all_reduce(model.layers[0].weight.data, async_op=True)
    work.wait()
    (dist.send if rank == 0 else dist.recv)(model.layers[1].weight.data, 1 - rank)
    dist.broadcast(model.layers[2].weight.data, 0, group=dist.new_group([0, 1], group_desc="pair"))
    with torch.no_grad():
        for batch in batches():
            model(batch)
    torch.save(model, f"model{rank}.pt")
    torch.distributed.checkpoint.save(model.state_dict(), checkpoint_id="sharded")
    assert b"laggard" not in pickle.dumps(copy.deepcopy(model))
    return torch.jit.script(model)


def train(rank, store):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    for name in sys.argv[1:]:
        torch.manual_seed(0)
        torch._dynamo.utils.counters.clear()
        with laggard.span(name, kind="label"):
            model = globals()[name]()
        digest = hashlib.sha256()
        for parameter in model.parameters():
            local = parameter.to_local() if hasattr(parameter, "to_local") else parameter
            digest.update(local.detach().numpy().tobytes())
        graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
        os.write(1, f"result {name} rank {rank}: {digest.hexdigest()}, {graphs} graphs\n".encode())
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    store = f"file://{os.getcwd()}/store-{os.getpid()}"
    torch.multiprocessing.start_processes(train, (store,), 2, start_method="fork")
