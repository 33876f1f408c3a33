"""One job trains in many styles, with the recorder and without it."""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import record_reader
from conftest import Laggard

pytestmark = pytest.mark.torch

STYLES = [
    "ddp",
    "fsdp2",
    "compiled_model",
    "compiled_whole",
    "compiled_step",
    "two_optimizers",
    "own_hook",
    "accumulation",
    "layers_called_directly",
    "by_hand",
]
ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, SEND = 1, 2, 3, 5, 10


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    cli = Laggard(tmp_path_factory.mktemp("recorded"))
    command = [sys.executable, Path(__file__).parent / "jobs/styles.py", *STYLES]
    plain = subprocess.Popen(command, cwd=tmp_path_factory.mktemp("plain"), stdout=subprocess.PIPE, text=True)
    recorded = cli.run("run", "-o", "run", "--", *command)
    assert "laggard: warning" not in recorded.stderr
    record = record_reader.read(cli.folder / "run/rank0.000.laggard")

    def part(style):
        (whole,) = (span for span in record.spans if span.name == style)
        tables = {name: getattr(record, name) for name in ("spans", "collectives", "updates")}
        return SimpleNamespace(
            **{
                name: [it for it in items if whole.start < it.start < whole.end]
                for name, items in tables.items()
            }
        )

    return SimpleNamespace(
        plain=plain.communicate(timeout=300)[0],
        recorded=recorded.stdout,
        part=part,
        summary=cli.analyze("run"),
    )


def names(part):
    return Counter(span.name for span in part.spans)


@pytest.mark.parametrize("style", STYLES)
def test_results_and_compiled_graphs_are_identical(job, style):
    def results(output):
        return sorted(line for line in output.splitlines() if line.startswith(f"result {style} "))

    assert len(results(job.plain)) == 2
    assert results(job.recorded) == results(job.plain)


@pytest.mark.parametrize("style", STYLES)
def test_every_collective_is_awaited_and_ends(job, style):
    part = job.part(style)
    assert all(collective.awaited and collective.end for collective in part.collectives)
    assert names(part)["backward"] == (12 if style == "accumulation" else 4)
    assert sum(update.samples for update in part.updates) == (96 if style == "accumulation" else 32)


def test_a_step_is_one_update_of_all_optimizers(job):
    assert len(job.part("two_optimizers").updates) == 8
    assert [rank["steps"] for rank in job.summary["ranks"]] == [4 * len(STYLES)] * 2


def test_ddp_waits_for_its_buckets_once_its_own_backward_work_is_done(job):
    part = job.part("ddp")
    backward = [span for span in part.spans if span.name == "backward"][-1]
    buckets = [it for it in part.collectives if backward.start < it.start < backward.end]
    assert len(buckets) > 2
    assert all(buckets[-1].start < bucket.awaited < backward.end for bucket in buckets)
    assert sum(bucket.bytes for bucket in buckets) == 4 * (12 * 33 * 32 + 2 * 32)


def test_sees_the_collectives_of_fsdp_of_a_hook_and_of_compiled_code(job):
    def operations(style):
        return Counter(collective.operation for collective in job.part(style).collectives)

    assert operations("fsdp2")[REDUCE_SCATTER] == 16
    assert operations("fsdp2")[ALL_GATHER] >= 16
    assert operations("own_hook")[ALL_REDUCE] == operations("compiled_step")[ALL_REDUCE] == 4


def test_only_a_whole_model_is_a_forward_pass(job):
    assert names(job.part("ddp"))["forward"] == names(job.part("compiled_model"))["forward"] == 4
    assert names(job.part("layers_called_directly"))["forward"] == 4 * 5


def test_sees_calls_from_python_and_checkpoints(job):
    part = job.part("by_hand")
    reduce, send, broadcast = part.collectives[:3]
    assert (reduce.operation, reduce.bytes) == (ALL_REDUCE, 4096) and reduce.awaited > reduce.start
    assert (send.operation, send.peer, send.sequence) == (SEND, 1, 0)
    assert (broadcast.operation, broadcast.label, broadcast.sequence) == (BROADCAST, "pair", 0)
    assert names(part)["save checkpoint"] == 2
