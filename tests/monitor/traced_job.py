"""A training job that knows nothing of Laggard. Rank 1's data is slow."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])


class Data(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            time.sleep(0.05 if rank == 1 else 0.005)
            yield torch.ones(8)


dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
profiler = None
for step, batch in enumerate(torch.utils.data.DataLoader(Data())):
    with torch.profiler.record_function(f"iteration {step}"):
        model(batch).sum().backward()
    optimizer.step()
    if step == 3:
        (folder / f"running{rank}").touch()
    if rank == 1 and profiler is None and (folder / "profile").exists():
        profiler = torch.profiler.profile()
        profiler.start()
        (folder / "profiling").touch()
