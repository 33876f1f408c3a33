"""From real jobs and files to the verdict."""

import os
import sqlite3
import subprocess
import sys
from datetime import datetime, timezone
from pathlib import Path

import pytest

START = 1_750_000_000


def run_two_ranks(script, folder, *arguments):
    folder.mkdir()
    command = [sys.executable, Path(__file__).with_name(script), folder, *arguments]
    jobs = [subprocess.Popen([*command, rank]) for rank in "01"]
    assert [job.wait(120) for job in jobs] == [0, 0]


def verdicts(result):
    return [(finding["cause"], finding["ranks"], finding.get("stage")) for finding in result["findings"]]


@pytest.mark.parametrize("mode", ["instrument", "install", "log", "database"])
def test_a_real_spdl_pipeline(cli, tmp_path, mode):
    run_two_ranks("spdl_job.py", tmp_path / "run", mode)
    result = cli.analyze("run")
    assert verdicts(result) == [("input", [1], "decode")]
    assert ([rank["rank"] for rank in result["ranks"]], result["warnings"]) == ([0, 1], [])
    (decode,) = [stage for stage in result["stages"] if stage["stage"] == "decode"]
    assert decode["ranks"][1]["task_seconds"] >= 0.06
    assert 40 <= decode["ranks"][1]["tasks"] <= 60
    if mode in ("instrument", "install"):
        assert decode["ranks"][1]["item_size"] == pytest.approx(129.5)
    if mode == "instrument":
        assert result["findings"][0]["lost_fraction"] > 0.4


def test_laggard_run_measures_an_unmodified_spdl_job(cli):
    cli.run(
        "run",
        "-o",
        "run",
        "--",
        sys.executable,
        Path(__file__).with_name("spdl_job.py"),
        "-",
        "unmodified",
        1,
    )
    result = cli.analyze("run")
    assert [stage["stage"] for stage in result["stages"]][:3] == ["src", "download", "decode"]
    assert verdicts(result) == [("input", [], "decode")]


def test_any_framework_gets_one_finding_from_the_timer_and_its_stages(cli, tmp_path):
    for rank in "01":
        os.mkfifo(tmp_path / f"to_rank{rank}")
    run_two_ranks("threaded_job.py", tmp_path / "run", tmp_path)
    result = cli.analyze("run")
    assert verdicts(result) == [("input", [1], "decode")]
    assert all(rank["steps"] >= 39 for rank in result["ranks"])
    assert result["findings"][0]["lost_fraction"] > 0.4


def test_training_logs_name_the_rank_and_the_steps(cli, tmp_path):
    for rank in range(4):
        now, lines = START, ["config: " + "x" * 100] * 400
        for step in range(10, 410, 10):
            slow = step > 200
            now += 8 if slow else 5
            now += 90 if step == 110 else 0  # An evaluation.
            lines.append(
                f"[{datetime.fromtimestamp(now, timezone.utc):%Y/%m/%d %H:%M:%S}] ppocr INFO: epoch: [1/5], "
                f"global_step: {step}, avg_reader_cost: {0.301 if slow and rank == 2 else 0.001} s, "
                f"avg_batch_cost: {0.8 if slow else 0.5} s, avg_samples: 8.0, ips: 16.0 samples/s"
            )
        (tmp_path / "logs").mkdir(exist_ok=True)
        (tmp_path / "logs" / f"workerlog.{rank}").write_text("\n".join(lines))
    result = cli.analyze("logs")
    assert (verdicts(result), result["warnings"]) == ([("input", [2], None)], [])
    assert [rank["steps"] for rank in result["ranks"]] == [400] * 4
    (finding,) = result["findings"]
    assert finding["lost_fraction"] == pytest.approx(60 / 260, abs=0.01)
    assert [(episode["first_step"], episode["last_step"]) for episode in finding["episodes"]] == [(201, 400)]


def test_an_edited_stage_table_gives_the_same_result(cli, tmp_path):
    rows = [
        (START + 60 * minute, rank, stage, position, "data_readiness", 0.02 if dry and position else 0.99)
        for minute in range(20)
        for rank in range(4)
        for dry in [rank == 3 and minute >= 10]
        for position, stage in enumerate(["read", "augment", "sink"])
    ]
    plain = ["time,rank,stage,position,metric,value", *(",".join(map(str, row)) for row in rows)]
    edited = ["Export;;", "Value;Metric;Position;Stage;Rank;Time"]
    for time, *rest in rows:
        cells = [datetime.fromtimestamp(time, timezone.utc).isoformat(), *map(str, rest)]
        edited.append(";".join(reversed(cells)).replace(".", ","))
    (tmp_path / "plain.csv").write_text("\n".join(plain))
    (tmp_path / "edited.csv").write_text("\r\n".join(edited), encoding="utf-16")
    first, second = cli.analyze("plain.csv"), cli.analyze("edited.csv")
    assert verdicts(first) == [("input", [3], "augment")]
    assert all(first[key] == second[key] for key in ("findings", "stages", "warnings"))
    with sqlite3.connect(tmp_path / "report" / "laggard.db") as database:
        assert database.execute(
            "SELECT count(readiness), count(task_seconds) FROM stage_samples"
        ).fetchone() == (240, 0)
    assert "augment" in cli.run("analyze", "plain.csv").stdout
