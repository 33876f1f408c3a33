"""Real programs under the tracer and strace at once: both must count the same calls and bytes."""

import re
import sys
from collections import Counter

import pytest
from io_tracing import READ, WRITE, Tracer

SYSTEM_CALLS = {
    "open": ["open", "openat", "creat"],
    "read": ["read", "pread64", "readv", "preadv", "preadv2"],
    "write": ["write", "pwrite64", "writev", "pwritev", "pwritev2"],
    "stat": ["stat", "lstat", "newfstatat", "fstat", "statx"],
    "seek": ["lseek"],
    "close": ["close"],
}
FAMILY = {name: family for family, names in SYSTEM_CALLS.items() for name in names}
SAMPLE = re.compile(r"sample-\d+\.bin")

PYTHON = """
import os, pathlib, shutil
for path in sorted(pathlib.Path("set").iterdir()):
    path.stat()
    with path.open("r+b") as file:
        file.read(100)
        file.seek(9000)
        file.write(b"x" * 10)
    descriptor = os.dup(os.open(path, os.O_RDONLY))
    os.preadv(descriptor, [bytearray(10), bytearray(20)], 5)
    os.close(descriptor), os.close(descriptor - 1)
"""

LOADER = """
import pathlib, sys, torch

class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 12
    def __getitem__(self, index):
        return len(pathlib.Path(f"set/sample-{index}.bin").read_bytes())

if __name__ == "__main__":
    for context, workers in ("fork", 2), ("spawn", 1):
        loader = torch.utils.data.DataLoader(Samples(), num_workers=workers, multiprocessing_context=context)
        assert len(list(loader)) == 12
"""


@pytest.fixture
def tracer(cli):
    tracer = Tracer(cli)
    (tracer.work / "set").mkdir()
    for index in range(12):
        (tracer.work / f"set/sample-{index}.bin").write_bytes(b"sample\n" * 3000 * (index + 1))
    return tracer


def count_straced(logs):
    counts = Counter()
    for log in logs:
        for line in log.read_text().splitlines():
            call = re.match(r"(\w+)\((.*)\) += (-?\d+)", line)
            if call and (sample := SAMPLE.search(call[2])):
                family = FAMILY[call[1]]
                key = (int(log.suffix[1:]), sample[0], family)
                counts[(*key, "calls")] += 1
                if family in ("read", "write"):
                    counts[(*key, "bytes")] += int(call[3])
    return counts


def count_traced(calls):
    counts = Counter()
    for call in calls:
        moves = {READ: "read", WRITE: "write"}.get(call.kind)
        family = moves or next((word for word in SYSTEM_CALLS if word in call.call), None)
        if family and (sample := SAMPLE.search(call.path)):
            counts[call.tid, sample[0], family, "calls"] += call.count
            if moves:
                counts[call.tid, sample[0], family, "bytes"] += call.bytes
    return counts


def run_both(tracer, *command):
    log = tracer.out.parent / "strace"
    preload = [f"-E{name}={value}" for name, value in tracer.settings.items()]
    known = ",".join(f"?{name}" for name in FAMILY)  # arm64 lacks some
    options = ["-ff", "--seccomp-bpf", "-y", "-s0", f"-o{log}", f"-etrace={known}"]
    tracer.run("strace", *options, *preload, *command, LD_PRELOAD="")
    return count_traced(tracer.calls()), count_straced(log.parent.glob("strace.*"))


@pytest.mark.parametrize(
    "command",
    [
        "cat set/*",
        "wc -l set/*; tail -c 100 set/*; ls -l set; du set",
        "dd if=set/sample-3.bin of=set/sample-99.bin bs=1000",
        "tar cf all.tar set && mkdir again && tar xf all.tar -C again",
        "gzip -c set/sample-1.bin | wc -c",
    ],
)
def test_standard_tools(tracer, command):
    traced, straced = run_both(tracer, "sh", "-c", command)
    # dup2() and exit close descriptors too, and STDIO closes those that the tracer has never seen in use.
    for counts in traced, straced:
        for key in [key for key in counts if key[2] == "close"]:
            del counts[key]
    assert len(straced) >= 3
    assert traced == straced


def test_bytes_through_stdio(tracer):
    traced, straced = run_both(tracer, "sh", "-c", "sha256sum set/*; sed -n p set/sample-2.bin")
    assert {k: v for k, v in traced.items() if k[3] == "bytes"} == {
        k: v for k, v in straced.items() if k[3] == "bytes"
    }
    assert len(straced) > 12


def test_python(tracer):
    traced, straced = run_both(tracer, sys.executable, "-c", PYTHON)
    assert {key[2] for key in straced} == set(SYSTEM_CALLS)
    assert traced == straced


@pytest.mark.torch
def test_pytorch_loader_with_forked_and_spawned_workers(tracer):
    (tracer.work / "loader.py").write_text(LOADER)
    traced, straced = run_both(tracer, sys.executable, "loader.py")
    assert len({key[0] for key in straced}) == 3
    assert traced == straced
