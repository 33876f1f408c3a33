"""The command on the example capture, whole and damaged."""

import fcntl
import gzip
import hashlib
import json
import os
import pty
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REPORT_FILES = ["laggard.db", "report.html", "summary.json"]


@pytest.fixture
def traces(tmp_path):
    return Path(shutil.copytree(ROOT / "examples/traces", tmp_path / "traces"))


def trace(folder, rank):
    return folder / f"rank{rank}.pt.trace.json.gz"


def rewrite(path, change):
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes())), 1))


def digests(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}


def verdict(result):
    return [(finding["cause"], finding["ranks"]) for finding in result["findings"]]


def test_the_example_names_the_starving_rank(cli, traces):
    before = digests(traces)
    result = cli.analyze(traces)
    assert verdict(result) == [("input", [2])]
    (episode,) = result["findings"][0]["episodes"]
    assert (episode["first_step"], episode["last_step"]) == (12, 31)
    assert result["warnings"] == []
    assert all("device" not in rank for rank in result["ranks"])
    assert json.loads((cli.folder / "report/summary.json").read_text()) == result
    assert digests(traces) == before


def test_the_readme_shows_the_real_verdict(cli):
    assert cli.run("analyze", ROOT / "examples/traces").stdout in (ROOT / "README.md").read_text()


def test_the_database_adds_up(cli, traces):
    cli.analyze(traces)
    database = sqlite3.connect(cli.folder / "report/laggard.db")
    assert database.execute("PRAGMA user_version").fetchone() == (1,)
    parts = "input_ns + compute_ns + communication_ns + waiting_ns + checkpoint_ns + host_ns"
    assert database.execute(f"SELECT count(*), sum(total_ns = {parts}) FROM steps").fetchone() == (120, 120)
    assert database.execute("SELECT DISTINCT last_rank FROM collectives WHERE step >= 12").fetchall() == [
        (2,)
    ]
    assert database.execute("SELECT cause, ranks FROM findings WHERE NOT minor").fetchall() == [
        ("input", "[2]")
    ]
    assert database.execute("SELECT name FROM operators WHERE rank = 0").fetchone() == ("AttentionBackward",)


def test_a_report_of_the_first_format_version_still_opens(cli, traces):
    done = cli.run("compare", ROOT / "tests/fixtures/report-v1", traces, "--fail-over", "1")
    assert "step" in done.stdout


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda folder: cut(trace(folder, 1), 0.9), "rank1.pt.trace.json.gz: the gzip data is cut off"),
        (lambda folder: cut(trace(folder, 1), 0.3), "rank1.pt.trace.json.gz: the gzip data is cut off"),
        (lambda folder: cut(trace(folder, 3), 0), "rank3.pt.trace.json.gz: the file is empty"),
        (lambda folder: trace(folder, 0).unlink(), "rank 0 of 4 is missing"),
        (
            lambda folder: shutil.copy(trace(folder, 1), folder / "rank1 (a copy of it).json.gz"),
            "second record",
        ),
        (
            lambda folder: rewrite(trace(folder, 2), lambda text: text.replace(b"aten::sum", b'a"\xff')),
            "mended",
        ),
    ],
)
def test_one_damaged_file_never_costs_the_verdict(cli, traces, damage, warning):
    damage(traces)
    done = cli.run("analyze", traces, "--json")
    assert verdict(json.loads(done.stdout)) == [("input", [2])]
    assert warning in done.stderr


def test_the_files_of_several_profiler_cycles_are_one_rank(cli, traces):
    for rank in range(4):
        whole = json.loads(gzip.decompress(trace(traces, rank).read_bytes()))
        middle = next(event["ts"] for event in whole["traceEvents"] if event["name"] == "ProfilerStep#20")
        for name, later in (("a", False), ("b", True)):
            events = [event for event in whole["traceEvents"] if (event["ts"] >= middle) == later]
            (traces / f"{name}{rank}.json").write_text(
                json.dumps(whole | {"traceEvents": events}, sort_keys=True)
            )
        trace(traces, rank).unlink()
    result = cli.analyze(traces)
    assert [rank["steps"] for rank in result["ranks"]] == [30] * 4
    assert verdict(result) == [("input", [2])]
    assert result["warnings"] == []


def test_other_files_are_passed_over_and_nothing_usable_is_an_error(cli, traces):
    (traces / "config.json").write_text('{"lr": 0.1}')
    (traces / "loop").symlink_to(traces)
    os.mkfifo(traces / "pipe")
    assert cli.analyze(traces)["warnings"] == []
    assert "config.json: is in no format" in cli.run("analyze", traces / "config.json", status=2).stderr
    assert "No such file" in cli.run("analyze", "absent", status=2).stderr
    assert not (cli.folder / "laggard-report").exists()


def test_names_from_a_trace_cannot_drive_the_terminal(cli, traces):
    rewrite(trace(traces, 2), lambda text: text.replace(b'"host_name": "', b'"host_name": "\\u001b[2J'))
    printed = cli.run("analyze", traces).stdout
    assert "\\x1b[2J" in printed
    assert "\x1b" not in printed


def test_an_operation_table_goes_through_the_same_engine(cli):
    rows = ["dp_rank,stage,rank,step,optype,start_ts,duration"]
    for step in range(10):
        for rank, seconds in enumerate([1, 1, 2, 1]):
            rows.append(f"{rank},0,{rank},{step},forward-compute,0,{seconds}")
            rows.append(f"{rank},0,{rank},{step},grads-reduce-scatter,{seconds},{2.05 - seconds:.2f}")
    (cli.folder / "ops.csv").write_text("\n".join(rows) + "\n")
    result = cli.analyze("ops.csv")
    assert verdict(result) == [("compute", [2])]
    assert result["findings"][0]["lost_fraction"] == pytest.approx(1 / 2.05, abs=1e-3)


@pytest.mark.parametrize("column", ["dp_rank", "stage", "rank", "step", "optype", "start_ts", "duration"])
def test_an_operation_table_names_a_missing_column_or_cell(cli, column):
    row = {
        "dp_rank": "0",
        "stage": "0",
        "rank": "0",
        "step": "0",
        "optype": "gc",
        "start_ts": "0",
        "duration": "1",
    }
    for cells in (row | {column: ""}, {name: cell for name, cell in row.items() if name != column}):
        (cli.folder / "ops.csv").write_text(",".join(cells) + "\n" + ",".join(cells.values()) + "\n")
        assert column in cli.run("analyze", "ops.csv", status=2).stderr


def test_a_full_disk_leaves_the_earlier_report_whole(cli, traces):
    cli.analyze(traces)
    before = digests(cli.folder / "report")
    trace(traces, 0).unlink()

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = cli.run("analyze", traces, "-o", "report", status=2, preexec_fn=limit_files)
    assert "cannot write report/laggard.db" in done.stderr
    assert "starves for data" in done.stdout
    assert digests(cli.folder / "report") == before


def test_an_unwritable_folder_still_gives_the_verdict(cli, traces):
    done = cli.run("analyze", traces, "-o", "/proc/self/report", status=2)
    assert "/proc/self/report" in done.stderr
    assert "starves for data" in done.stdout


def test_two_analyses_into_one_folder_leave_one_whole_report(cli, traces):
    inputs = [[traces], [trace(traces, 1), trace(traces, 2)]] * 3
    commands = [[cli.executable, "analyze", *paths, "-o", cli.folder / "report"] for paths in inputs]
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in running] == [0] * 6
    assert sorted(digests(cli.folder / "report")) == REPORT_FILES
    ranks = len(json.loads((cli.folder / "report/summary.json").read_text())["ranks"])
    assert sqlite3.connect(cli.folder / "report/laggard.db").execute(
        "SELECT count(*) FROM ranks"
    ).fetchone() == (ranks,)


def test_ctrl_c_while_writing_leaves_the_earlier_report_and_no_litter(cli, traces):
    cli.analyze(traces)
    report = cli.folder / "report"
    before = digests(report)
    # Holding the folder's lock stops the analysis with its new files written but not yet in place.
    lock = os.open(report, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    process = subprocess.Popen(
        [cli.executable, "analyze", trace(traces, 1), "-o", report],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(path.stat().st_size for path in report.glob(".report.html.*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    os.close(lock)
    assert digests(report) == before


def test_long_work_shows_a_progress_bar_on_a_terminal_only(cli):
    instants = gzip.compress(b'{"ph": "i", "name": "tick", "ts": 1},' * 100_000)
    step = b'{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "ts": 1, "dur": 1}]}'
    (cli.folder / "long.json.gz").write_bytes(
        gzip.compress(b'{"traceEvents": [') + instants * 400 + gzip.compress(step)
    )
    terminal, device = pty.openpty()
    process = subprocess.Popen([cli.executable, "analyze", "long.json.gz"], cwd=cli.folder, stderr=device)
    os.close(device)
    assert os.read(terminal, 100).startswith(b"\rReading [")
    process.terminate()
    process.wait()
    assert cli.run("analyze", "long.json.gz").stderr == ""
