"""A made-up DLIO output folder: 2 epochs of 8 steps, each with a checkpoint and an evaluation."""

import json
from datetime import datetime, timedelta

START = datetime(2025, 3, 4, 13, 0, 0, 250000)
BATCH, EVAL_BATCH, RECORD = 4, 2, 3 << 20
DISK = {"r/s": 10, "w/s": 2, "r_await": 0.5, "w_await": 1.5, "aqu-sz": 0.25, "util": 40}


def at(seconds):
    return START + timedelta(seconds=seconds)


def stretch(start, end):
    return {
        "start": at(start).isoformat(timespec="microseconds"),
        "end": at(end).isoformat(timespec="microseconds"),
        "duration": f"{end - start:.2f}",
    }


def iostat_text(seconds, stamp="%m/%d/%y %H:%M:%S", unit="MB"):
    """The sample `n` seconds after 13:00:00 reads n * n / 4 MB/s."""
    scale = {"MB": 1, "kB": 1024}[unit]
    samples = [
        {
            "timestamp": at(n).strftime(stamp),
            "avg-cpu": {
                "user": 20.0 + n,
                "nice": 1.5,
                "system": 5.0,
                "iowait": 3.0,
                "steal": 0.0,
                "idle": 70.5 - n,
            },
            "disk": [
                {"disk_device": "sda", f"r{unit}/s": n * n / 4 * scale, f"w{unit}/s": 0.5 * scale} | DISK
            ],
        }
        for n in range(seconds)
    ]
    return json.dumps({"sysstat": {"hosts": [{"nodename": "node0", "statistics": samples}]}}, indent=1)


def write_run(folder, current=True, loads=(0.01, 0.01), ranks=2):
    """A step is the rank's load and 0.49 s of compute, then the barrier."""
    block = 8 * (max(loads) + 0.49)
    epochs = {}
    for number in (1, 2):
        start = (number - 1) * (block + 3.5)
        saved = start + block + 0.5
        checkpoint = stretch(start + block, saved) | ({"duration": 0.5, "throughput": 2.0} if current else {})
        epochs[str(number)] = stretch(start, saved) | {
            "block1": stretch(start, start + block),
            "save_ckpt1" if current else "ckpt1": checkpoint,
            "eval": stretch(saved, saved + 3),
        }

    (folder / ".hydra").mkdir(parents=True)
    workload = {
        "model": {"name": "unet"} if current else "unet",
        "workflow": {"evaluation": True},
        "dataset": {"record_length_bytes" if current else "record_length": RECORD},
        "reader": {"batch_size": BATCH, "batch_size_eval": EVAL_BATCH},
        "train": {"epochs": 2},
    }
    (folder / ".hydra/config.yaml").write_text(json.dumps({"workload": workload}))
    (folder / ".hydra/overrides.yaml").write_text("- ++workload.workflow.checkpoint=True\n")
    for rank in range(ranks):
        times = {
            "load": {"block1": [loads[rank]] * 8, "eval": [0.0] * 6},
            "proc": {"block1": [loads[rank] + 0.49] * 8, "eval": [0.5] * 6},
            "au": {"block1": float("nan")},
        }
        (folder / f"{rank}_output.json").write_text(json.dumps({"1": times, "2": times, "hostname": "node0"}))
        (folder / (f"{rank}_per_epoch_stats.json" if current else "per_epoch_stats.json")).write_text(
            json.dumps(epochs)
        )
    metric = {
        "load_checkpoint_io_mean_GB_per_second": float("nan"),
        "train_throughput_samples_per_second": [15.0, 16.0],
    }
    (folder / "summary.json").write_text(
        json.dumps({"start": at(0).isoformat(), "num_accelerators": ranks, "metric": metric})
    )
    (folder / "iostat.json").write_text(iostat_text(int(2 * block) + 9))
    return folder
