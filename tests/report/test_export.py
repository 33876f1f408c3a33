import json
import sys

import pytest
from report_traces import HOSTILE, LOADER, write_job


def export(cli, *args):
    """The slices of each process, by its name."""
    cli.run("export", *args, "-o", "out.json")
    events = json.loads((cli.folder / "out.json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    return {name: [e for e in events if e["pid"] == pid and e["ph"] != "M"] for pid, name in names.items()}


def of_category(events, category):
    return [event for event in events if event.get("cat") == category]


def test_holds_only_the_chosen_ranks_and_steps(cli):
    processes = export(cli, write_job(cli.folder / "job"), "--ranks", "0,2", "--steps", "12-13,20")
    assert list(processes) == ["rank 0 (node0)", "rank 2 (node1)"]
    for events in processes.values():
        assert [step["name"] for step in of_category(events, "step")] == ["step 12", "step 13", "step 20"]
        assert [span["name"] for span in of_category(events, "input")] == [LOADER] * 3
        assert len(of_category(events, "collective")) == 3


def test_aligns_clocks_and_marks_the_late_rank(cli):
    processes = export(cli, write_job(cli.folder / "job", slow_ms=50, skew_ms=700), "--steps", "15")
    collectives = [of_category(events, "collective")[0] for events in processes.values()]
    ends = [event["ts"] + event["dur"] for event in collectives]
    assert max(ends) - min(ends) < 100
    assert [event["name"] for event in collectives] == ["all_reduce"] * 2 + ["LATE all_reduce", "all_reduce"]
    assert {event["args"]["late_rank"] for event in collectives} == {2}
    (wait,) = of_category(processes["rank 0 (node0)"], "waiting")
    assert wait["name"] == "waits for rank 2"
    assert wait["dur"] == pytest.approx(50_000, abs=2500)


def test_names_survive(cli):
    processes = export(cli, write_job(cli.folder / "job", operator=HOSTILE), "--ranks", "1", "--steps", "10")
    assert HOSTILE in [event["name"] for event in processes["rank 1 (node0)"]]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--ranks=9", "ranks 0-3"),
        ("--steps=500", "steps 10-29"),
        ("--steps=x", "0,4-7"),
        ("--format=x", "pfw"),
    ],
)
def test_a_bad_choice_says_what_there_is(cli, option, message):
    assert (
        message in cli.run("export", write_job(cli.folder / "job"), option, "-o", "o.json", status=2).stderr
    )
    assert not (cli.folder / "o.json").exists()


def test_leaves_the_input_alone(cli):
    job = write_job(cli.folder / "job")
    before = (job / "rank0.json").read_bytes()
    assert "one of the inputs" in cli.run("export", job, "-o", job / "rank0.json", status=2).stderr
    assert (job / "rank0.json").read_bytes() == before
    cli.run("export", job, "-o", job / "timeline.json")
    summary = cli.analyze(job)
    assert (len(summary["ranks"]), summary["warnings"]) == (4, [])


RECORDED_JOB = """
import time, laggard
for step in range(6):
    with laggard.span("data_loading"), open("shard", "rb", buffering=0) as shard:
        shard.read(12345)
        time.sleep(0.05)
    with laggard.span("forward"):
        time.sleep(0.2)
    laggard.step()
"""


def test_a_recorded_run_becomes_a_timeline_and_pfw_lines(cli):
    (cli.folder / "shard").write_bytes(bytes(12345))
    cli.run("run", "--io", "-o", "run", "--", sys.executable, "-c", RECORDED_JOB)
    rank, node = export(cli, "run").values()
    reads = [call for call in of_category(rank, "io") if call["args"].get("path", "").endswith("/shard")]
    assert sum(call["args"].get("bytes", 0) for call in reads) == 6 * 12345
    assert any(event["ph"] == "C" and event["name"].startswith("cpu.") for event in node)

    cli.run("export", "run", "-o", "pfw/trace-{rank}.pfw")
    lines = (cli.folder / "pfw/trace-0.pfw").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("[", "]")
    events = [json.loads(line) for line in lines[1:-1]]
    files = {event["args"]["value"]: event["args"]["name"] for event in events if event["name"] == "FH"}
    reads = [
        e for e in events if e["name"] == "read" and files.get(e["args"].get("fhash"), "").endswith("/shard")
    ]
    assert [(event["cat"], event["args"]["ret"]) for event in reads] == [("POSIX", 12345)] * 6

    original, again = cli.analyze("run"), cli.analyze("pfw")
    assert again["io"]["bytes_read"] == original["io"]["bytes_read"]
    assert again["ranks"][0]["steps"] == original["ranks"][0]["steps"]
    assert again["ranks"][0]["time"]["input_ns"] == pytest.approx(
        original["ranks"][0]["time"]["input_ns"], rel=0.2
    )
