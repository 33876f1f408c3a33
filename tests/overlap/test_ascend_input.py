"""`laggard analyze` on Ascend profiles, and the overlap that it reports."""

import json
import sqlite3
from contextlib import closing

import pytest
from simulated_job import (
    ELEMENTS,
    MS,
    simulate,
    write_cluster,
    write_database,
    write_kineto,
    write_trace_view,
)


def execute(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def write(form, root, ranks):
    if form == "database":
        write_cluster(root, ranks)
    for rank in ranks:
        if form == "text":
            write_trace_view(root, rank)
        if form == "kineto":
            write_kineto(root, rank, {"tp": "TENSOR_MODEL_PARALLEL_GROUP", "dp": "mesh_dp_shard"})
    return root


def modes(result):
    return {mode["mode"]: mode for mode in result["overlap"]["modes"]}


@pytest.mark.parametrize("form", ["database", "text", "kineto"])
def test_a_healthy_job_has_exact_times(cli, tmp_path, form):
    result = cli.analyze(write(form, tmp_path / "in", simulate()))
    assert (result["warnings"], result["findings"]) == ([], [])
    for rank in result["ranks"]:
        device = rank["device"]
        assert (rank["steps"], device["compute_ns"]) == (12, 12 * 31 * MS)
        assert (device["communication_ns"], device["exposed_communication_ns"]) == (12 * 7 * MS, 12 * 2 * MS)
    assert {name: (mode["total_ns"], mode["exposed_ns"]) for name, mode in modes(result).items()} == {
        "dp": (6 * MS, MS),
        "tp": (MS, MS),
    }
    assert execute(tmp_path / "report/laggard.db", "SELECT count(*), sum(overlapped_ns) FROM overlap") == [
        (96, 48 * 5 * MS)
    ]
    assert {entry["bytes"] // entry["count"] for entry in result["collectives"]} == {4 * ELEMENTS}


@pytest.mark.parametrize("form", ["database", "text"])
@pytest.mark.parametrize("cause", ["input", "compute"])
def test_the_slow_rank_is_found(cli, tmp_path, form, cause):
    fault = {
        "input": {"load": lambda rank: 15 * MS if rank == 2 else MS // 2},
        "compute": {"backward": lambda rank: (35 if rank == 2 else 20) * MS},
    }[cause]
    result = cli.analyze(write(form, tmp_path / "in", simulate(**fault)))
    assert [(finding["cause"], finding["ranks"]) for finding in result["findings"]] == [(cause, [2])]
    if cause == "input":
        assert result["findings"][0]["lost_fraction"] == pytest.approx(14.5 / 48, abs=0.02)
    else:
        assert "Backward (30 ms against 15 ms)" in result["findings"][0]["evidence"]


def test_a_pause_is_named_from_the_table_of_collections(cli, tmp_path):
    ranks = simulate(load=lambda rank: 15 * MS if rank == 2 else MS // 2)
    pauses = [(start + MS // 2, end) for start, end in ranks[2].loads]
    ranks[2].loads = [(start, start + MS // 2) for start, _ in ranks[2].loads]
    path = write_cluster(tmp_path / "in", ranks)[2]
    execute(path, "CREATE TABLE GC_RECORD (startNs INTEGER, endNs INTEGER, globalTid INTEGER)")
    for start, end in pauses:
        execute(path, f"INSERT INTO GC_RECORD VALUES ({start}, {end}, 7)")
    (finding,) = cli.analyze(tmp_path / "in")["findings"]
    assert (finding["cause"], finding["ranks"]) == ("host", [2])
    assert "garbage collection" in finding["headline"] + finding["evidence"]


@pytest.mark.parametrize("form", ["database", "kineto"])
def test_a_communication_finding_names_the_mode_and_the_gain(cli, tmp_path, form):
    result = cli.analyze(write(form, tmp_path / "in", simulate(transfer=lambda _: 45 * MS)))
    (finding,) = result["findings"]
    assert (finding["cause"], finding["mode"]) == ("communication", "dp")
    # 40 ms are exposed, but only 26 ms of compute are left to hide them.
    assert modes(result)["dp"]["full_overlap_gain_ns"] == 26 * MS
    assert "Full overlap with compute would gain up to 26 ms a step" in finding["evidence"]


def test_spread_points_to_the_devices_or_the_network(cli, tmp_path):
    write_cluster(tmp_path / "device", simulate(backward=lambda rank: (30 if rank == 1 else 20) * MS))
    text = cli.run("analyze", "device").stdout
    assert "to 41 ms (rank 1): the devices or their work are uneven" in text
    assert "look at the network" not in text

    write_cluster(
        tmp_path / "link", simulate(transfer=lambda group: (16 if group == "group_name_4" else 6) * MS)
    )
    text = cli.run("analyze", "link").stdout
    assert (
        "Transfer in dp ranges from 6.0 ms (rank 0) to 16 ms (rank 3) for the same traffic: look at the"
        in text
    )
    assert "are uneven" not in text


def test_unlabelled_groups_are_shown_until_a_flag_names_them(cli, tmp_path):
    for rank in simulate():
        write_kineto(tmp_path / "in", rank, {})
    assert list(modes(cli.analyze("in"))) == ["unlabelled"]
    assert "--groups and --layout" in cli.run("analyze", "in").stdout
    assert modes(cli.analyze("in", "--layout", "tp=2,dp=2"))["dp"]["total_ns"] == 6 * MS
    assert set(modes(cli.analyze("in", "--groups", "dp=3,4"))) == {"dp", "unlabelled"}
    assert "8 ranks" in cli.run("analyze", "in", "--layout", "tp=2,dp=4", status=2).stderr


def msprof_layout(root, rank, rank_id):
    folder = root / f"PROF_000001_20251127123437000_{'dcba'[rank]}"
    (folder / f"device_{rank % 2}").mkdir(parents=True)
    info = json.dumps({"rank_id": rank_id, "hostUid": str(100 + rank // 2)})
    (folder / f"device_{rank % 2}/info.json.{rank % 2}").write_text(info)
    (folder / "msprof_20251127000000.db").write_text("an earlier export")
    return folder / "msprof_20251127123437.db"


LAYOUTS = {
    "mindspore": lambda root, n: (
        root / f"w{9 - n}_ascend_ms/ASCEND_PROFILER_OUTPUT/ascend_mindspore_profiler_{n}.db"
    ),
    "msmonitor": lambda root, n: root / f"msmonitor_{99 - n}_20251127123437000_{n}.db",
    "msprof": lambda root, n: msprof_layout(root, n, n),
    "msprof-without-ranks": lambda root, n: msprof_layout(root, n, -1),
    "one-folder": lambda root, n: root / f"ascend_pytorch_profiler_{n}.db",
    "renamed": lambda root, n: root / f"rank{n}.sqlite",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_right_ranks(cli, tmp_path, layout):
    for rank in simulate(steps=2, backward=lambda rank: (20 + rank) * MS):
        write_database(LAYOUTS[layout](tmp_path / "in", rank.rank), rank)
    result = cli.analyze("in")
    assert result["warnings"] == []
    assert [rank["device"]["compute_ns"] for rank in result["ranks"]] == [2 * (31 + n) * MS for n in range(4)]

    cli.run("masking", "-d", "in", "-o", "out", "--parallel_types", "dp", "--step_id", 10)
    rows = execute(
        tmp_path / "out/cluster_analysis_output/cluster_analysis.db",
        "SELECT rankId, totalCommunicationUs FROM CommunicationOverlap",
    )
    assert rows == [(0, 8000), (1, 8000), (2, 6000), (3, 6000)]


def test_a_capture_in_two_forms_is_read_once_and_never_changed(cli, tmp_path):
    ranks = simulate(steps=2)
    files = write_cluster(write("text", tmp_path / "in", ranks), ranks)
    execute(files[0], "PRAGMA journal_mode = WAL")
    before = {path: path.read_bytes() for path in (tmp_path / "in").rglob("*") if path.is_file()}
    result = cli.analyze("in")
    assert (result["warnings"], len(result["ranks"])) == ([], 4)
    assert before == {path: path.read_bytes() for path in (tmp_path / "in").rglob("*") if path.is_file()}

    files[1].write_bytes(b"\0" * 5000)
    result = cli.analyze("in")
    assert [warning["file"].endswith(files[1].name) for warning in result["warnings"]] == [True]
    assert result["ranks"][1]["device"]["compute_ns"] == 2 * 31 * MS


@pytest.mark.parametrize(
    "table",
    [
        "STRING_IDS",
        "META_DATA",
        "STEP_TIME",
        "TASK",
        "COMPUTE_TASK_INFO",
        "COMMUNICATION_OP",
        "ENUM_HCCL_DATA_TYPE",
        "CANN_API",
        "PYTORCH_API",
    ],
)
def test_a_missing_table_is_named_and_blames_nobody(cli, tmp_path, table):
    files = write_cluster(tmp_path / "in", simulate())
    execute(files[2], f"DROP TABLE {table}")
    result = cli.analyze("in")
    assert any(
        warning["file"].endswith(files[2].name) and table in warning["message"]
        for warning in result["warnings"]
    )
    assert [finding for finding in result["findings"] if finding["ranks"]] == []


@pytest.mark.parametrize("form", ["database", "text"])
def test_a_cut_off_file_is_named(cli, tmp_path, form):
    file = next(write(form, tmp_path / "in", simulate()).glob("*_401_*/ASCEND*/*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    result = cli.analyze("in")
    assert any(warning["file"].endswith(file.name) for warning in result["warnings"])
    assert [finding for finding in result["findings"] if finding["ranks"]] == []


def test_rows_without_times_are_counted(cli, tmp_path):
    files = write_cluster(tmp_path / "in", simulate())
    execute(files[0], "UPDATE STEP_TIME SET endNs = NULL WHERE id = 21")
    (warning,) = cli.analyze("in")["warnings"]
    assert "STEP_TIME: left out 1 row" in warning["message"]
