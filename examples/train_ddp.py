"""A small data-parallel job on the CPU, profiled, with a fault that you can plant.

    torchrun --nproc-per-node 4 examples/train_ddp.py --out traces --fault input --rank 2 --from-step 12
    laggard analyze traces

Sleeps stand in for the time of an accelerator and of storage, so that ranks do not compete for few cores.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.profiler import ProfilerActivity, profile, record_function, schedule
from torch.utils.data import DataLoader, Dataset

WIDTH = 32
LAYERS = 2
LAYER_SECONDS = 0.02
READ_SECONDS = 0.003
WARM_UP_STEPS = 2


class Delays:
    """The planted fault's extra seconds in the current step."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.step = 0

    def of(self, fault: str) -> float:
        planted = self.args.fault == fault and dist.get_rank() == self.args.rank
        return float(self.args.seconds) if planted and self.step >= self.args.from_step else 0.0


class Batches(Dataset[torch.Tensor]):
    def __init__(self, count: int, delays: Delays) -> None:
        self.count = count
        self.delays = delays

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(READ_SECONDS + self.delays.of("input"))
        return torch.randn(8, WIDTH)


class Attention(torch.autograd.Function):
    """Takes `seconds` forward and twice that backward."""

    @staticmethod
    def forward(ctx: Any, activations: torch.Tensor, seconds: float) -> torch.Tensor:
        ctx.seconds = seconds
        time.sleep(seconds)
        return activations.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        time.sleep(2 * ctx.seconds)
        return gradients[0], None


class Model(torch.nn.Module):
    def __init__(self, delays: Delays) -> None:
        super().__init__()
        self.delays = delays
        self.layers = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))

    def forward(self, activations: torch.Tensor) -> torch.Tensor:
        seconds = LAYER_SECONDS + self.delays.of("compute") / (3 * LAYERS)
        for layer in self.layers:
            activations = Attention.apply(layer(activations), seconds)  # type: ignore[no-untyped-call]
        return activations


def train(args: argparse.Namespace) -> None:
    delays = Delays(args)
    model = DistributedDataParallel(Model(delays))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = iter(DataLoader(Batches(WARM_UP_STEPS + args.steps, delays), batch_size=None))
    path = args.out / f"rank{dist.get_rank()}.pt.trace.json.gz"
    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=0, warmup=WARM_UP_STEPS, active=args.steps, repeat=1),
        on_trace_ready=lambda finished: finished.export_chrome_trace(str(path)),
    ) as profiler:
        for delays.step in range(WARM_UP_STEPS + args.steps):
            batch = next(loader)
            time.sleep(delays.of("host"))
            optimizer.zero_grad()
            model(batch).sum().backward()
            optimizer.step()
            if delays.of("checkpoint") and delays.step % 5 == 0:
                with record_function("save_checkpoint"):
                    time.sleep(5 * delays.of("checkpoint"))
            profiler.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("traces"))
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--fault", choices=["none", "input", "compute", "host", "checkpoint"], default="none")
    parser.add_argument("--rank", type=int, default=1, help="the rank that has the fault")
    parser.add_argument("--from-step", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.07, help="what the fault adds to a step")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    train(args)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
