"""`laggard masking`."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest
from simulated_job import MS, ORIGIN, Rank, Task, simulate, write_cluster, write_kineto, write_trace_view

LINEARITY = "ComputationalOperatorMaskingLinearity"
TIMES = (
    "SELECT DISTINCT parallelType, totalCommunicationUs, overlappedCommunicationUs, exposedCommunicationUs "
    "FROM CommunicationOverlap"
)


def query(cli, sql):
    with (
        closing(sqlite3.connect(cli.folder / "out/cluster_analysis_output/cluster_analysis.db")) as database,
        database,
    ):
        return database.execute(sql).fetchall()


def masking(cli, *flags, status=0):
    return cli.run(
        "masking", "-m", "computational_op_masking", "-d", "in", "-o", "out", *flags, status=status
    )


@pytest.fixture
def straddling(tmp_path):
    """Steps of 1000 ns. One operator lies inside the first, and one crosses into the second."""
    spans = [("", 200, 300), ("", 1000, 1200), ("group_name_3", 100, 500), ("group_name_3", 900, 1300)]
    tasks = [
        Task("allReduce", ORIGIN, ORIGIN + start, ORIGIN + end, group, 10) for group, start, end in spans
    ]
    write_cluster(
        tmp_path / "in",
        [Rank(0, [(1, ORIGIN, ORIGIN + 1000), (2, ORIGIN + 1000, ORIGIN + 2000)], tasks=tasks)],
    )


def test_the_two_tables_differ_where_an_operator_crosses_a_step(cli, straddling):
    masking(cli, "--parallel_types", "edp, dp")
    assert query(cli, f"SELECT * FROM {LINEARITY}") == [
        (1, "edp+dp", ORIGIN, ORIGIN + 1000, 800, 0.8, 700, 0.7),
        (2, "edp+dp", ORIGIN + 1000, ORIGIN + 2000, 400, 0.4, 200, 0.2),
    ]
    clipped = [
        (0, 1, "edp+dp", 1, 0.5, 0.1, 0.4, 0.5, 0.1, 0.4),
        (0, 2, "edp+dp", 1, 0.3, 0.2, 0.1, 0.3, 0.2, 0.1),
    ]
    assert [row[:3] + row[5:] for row in query(cli, "SELECT * FROM CommunicationOverlap")] == clipped

    masking(cli, "--parallel_types", "edp, dp", "--step_id", 1)
    assert query(cli, f"SELECT * FROM {LINEARITY}") == [
        (1, "edp+dp", ORIGIN, ORIGIN + 1000, 400, 0.4, 300, 0.3)
    ]
    assert [row[:3] + row[5:] for row in query(cli, "SELECT * FROM CommunicationOverlap")] == clipped[:1]


def test_text_export(cli, straddling):
    masking(cli, "--export_type", "text", "--parallel_types", '=x",dp')
    folder = cli.folder / "out/cluster_analysis_output/ComputationalOpMasking"
    header, first, _ = csv.reader(
        (folder / "computational_operator_masking_linearity.csv").read_text().splitlines()
    )
    assert header[:2] == ["stepId", "parallelType"]
    assert first == ["1", "'=x\"+dp", str(ORIGIN), str(ORIGIN + 1000), "800", "0.8", "700", "0.7"]
    assert (folder / "communication_overlap.csv").read_text().endswith(",1.0,0.3,0.2,0.1,0.3,0.2,0.1\n")


def test_other_tables_stay_and_a_foreign_file_is_untouched(cli, straddling):
    masking(cli)
    query(cli, "CREATE TABLE SlowRank AS SELECT 7")
    masking(cli, "--parallel_types", "dp")
    assert query(cli, "SELECT * FROM SlowRank") == [(7,)]
    assert query(cli, f"SELECT count(*) FROM {LINEARITY}") == [(2,)]

    file = cli.folder / "out/cluster_analysis_output/cluster_analysis.db"
    file.write_text("notes " * 100)
    assert "cluster_analysis.db" in masking(cli, status=2).stderr
    assert file.read_text() == "notes " * 100


def test_msprof_command_line(cli, tmp_path):
    write_cluster(tmp_path / "in", simulate(steps=2))
    done = cli.run(
        "masking",
        "cluster",
        "--profiling_path",
        "in",
        "--force",
        "--parallel_mode",
        "concurrent",
        "--step_id",
        -1,
        "--rank_list",
        "3,0,9",
        "--parallel_types",
        "",
        "--agent",
        "--novelty",
    )
    assert json.loads(done.stdout)["status"] == "success"
    assert "missing rank 9" in done.stderr
    (tmp_path / "out").symlink_to("in")
    assert query(cli, "SELECT rankId, parallelType FROM CommunicationOverlap WHERE stepId = 10") == [
        (rank, name) for rank in (3, 0) for name in ("dp+edp", "dp", "tp")
    ]


def test_the_summary_names_what_is_in_no_set(cli, tmp_path):
    write_cluster(tmp_path / "in", simulate(steps=2))
    text = masking(cli, "--parallel_types", "dp").stdout
    assert "dp 6.0 ms 5.0 ms 1.0 ms 83%" in " ".join(text.split())
    assert "In no set: tp (8 operators)" in text


def test_the_later_capture_of_a_rank_wins(cli, tmp_path):
    write_cluster(tmp_path / "in", simulate(steps=1, transfer=lambda _: 9 * MS), stamp=20251127123437999)
    write_cluster(tmp_path / "in", simulate(steps=2))
    assert "left out: rank 0" in masking(cli, "--parallel_types", "dp").stderr
    assert query(cli, TIMES) == [("dp", 9000, 5000, 4000)]


def test_text_profiles_give_the_same_tables(cli, tmp_path):
    for rank in simulate(steps=2):
        write_trace_view(tmp_path / "in", rank)
    assert masking(cli, "--parallel_types", "dp;tp").stderr == ""
    assert query(cli, TIMES) == [("dp", 6000, 5000, 1000), ("tp", 1000, 0, 1000)]


@pytest.mark.parametrize(
    ("descriptions", "flags"),
    [
        ({"tp": "TENSOR_MODEL_PARALLEL_GROUP", "dp": "DATA_PARALLEL_GROUP"}, []),
        ({"tp": "mesh_tp", "dp": "mesh_dp_shard"}, []),
        ({}, ["--layout", "tp=2,dp=2"]),
        ({}, ["--groups", "tp=1,2", "--groups", "dp=*"]),
    ],
)
def test_kineto_is_clipped_to_the_devices_window(cli, tmp_path, descriptions, flags):
    for rank in simulate(steps=3, lag=25 * MS):
        write_kineto(tmp_path / "in", rank, descriptions)
    assert masking(cli, "--parallel_types", "dp;tp", *flags).stderr == ""
    assert query(cli, TIMES) == [("dp", 6000, 5000, 1000), ("tp", 1000, 0, 1000)]
    assert query(
        cli, "SELECT count(*), min(stepDurationUs), max(stepDurationUs) FROM CommunicationOverlap"
    ) == [(24, 33000, 33000)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--step_id", 99], "no step 99; the input has the steps 10, 11"),
        (["--parallel_types", "dp;"], "set 2 has an empty label"),
        (["--parallel_types", "DP"], "has the labels dp, tp"),
        (["--rank_list", "7"], "the input has ranks 0-3"),
        (["--rank_list", "0,x"], "a list like 3,0,2"),
        (["--export_type", "notebook"], "use db or text"),
        (["--layout", "dp=3"], "the job has 4"),
    ],
)
def test_a_request_for_nothing_says_what_there_is(cli, tmp_path, flags, message):
    write_cluster(tmp_path / "in", simulate(steps=2))
    assert message in masking(cli, *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_unlabelled_groups_are_listed(cli, tmp_path):
    write_cluster(tmp_path / "in", simulate(steps=2), labels=False)
    assert '"group_name_1" (2 operators a rank), "group_name_2"' in masking(cli, status=2).stderr
    assert "left out 8 operators" in masking(cli, "--groups", "dp=group_name_3,group_name_4").stderr


def test_no_data_and_damaged_data(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/notes.md").write_text("hello")
    assert "notes.md" in masking(cli, status=2).stderr
    files = write_cluster(tmp_path / "in", simulate(steps=2))
    files[1].write_bytes(files[1].read_bytes()[:9000])
    assert files[1].name in masking(cli).stderr
    assert query(cli, "SELECT DISTINCT rankId FROM CommunicationOverlap") == [(0,), (2,), (3,)]
