"""A PyTorch job whose loader takes 60 ms a batch, spent as the first argument says, for a step of 20 ms."""

import os
import sys
import time
import zlib
from pathlib import Path

import torch

SECONDS_A_BATCH = 0.06
SHARD = Path("shards/0.bin")
SHARD_BYTES = 4 << 20
COMPRESSED = zlib.compress(os.urandom(1 << 12) * 64)


def large_read(file):
    os.pread(file, SHARD_BYTES, 0)


def small_read(file):
    for offset in range(100):
        os.pread(file, 64, 64 * offset)


def look_up(file):
    for _ in range(100):
        os.stat("shards/0.bin")


def decode(file):
    zlib.decompress(COMPRESSED)


WORK = {"reads": large_read, "small": small_read, "stats": look_up, "decoding": decode}


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        deadline = time.monotonic() + SECONDS_A_BATCH
        with SHARD.open("rb", buffering=0) as file:
            file.read(1 << 16)
            while time.monotonic() < deadline:
                WORK[sys.argv[1]](file.fileno())
        return torch.ones(8)


class Model(torch.nn.Linear):
    def forward(self, batch):
        time.sleep(0.02)
        return super().forward(batch)


torch.set_num_threads(1)
model = Model(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.utils.data.DataLoader(
    Samples(), num_workers=int(sys.argv[2]), multiprocessing_context="fork" if int(sys.argv[2]) else None
):
    model(batch).sum().backward()
    optimizer.step()
