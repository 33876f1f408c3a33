"""The preloaded library, on small programs whose every call is known."""

import errno
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from io_tracing import READ, WRITE, Tracer


@pytest.fixture(params=["mapped", "thread"])
def tracer(cli, request):
    return Tracer(cli, request.param)


def transfers(calls):
    return [(c.call, c.path, c.bytes, c.offset) for c in calls if c.kind in (READ, WRITE)]


@pytest.mark.parametrize(
    "scenario", ["transfers", "streams", "names", "failures", "reuse", "family", "numbers"]
)
def test_no_result_or_errno_changes(tracer, tmp_path, scenario):
    plain = shutil.copytree(tracer.work, tmp_path / "plain")
    expected = subprocess.check_output([tracer.probe, scenario], cwd=plain, text=True)
    assert "errno" in expected
    assert tracer.run(tracer.probe, scenario) == expected


def test_transfers_have_their_bytes_and_offsets(tracer):
    tracer.run(tracer.probe, "transfers")
    calls = tracer.calls()
    assert transfers(calls) == [
        ("read", "data", 100, 0),
        ("readv", "data", 10, 100),
        ("pread", "data", 20, 1000),
        ("preadv", "data", 10, 2000),
        ("preadv2", "data", 10, 110),
        ("__read_chk", "data", 30, 120),
        ("__pread_chk", "data", 40, 3000),
        ("read", "data", 50, 150),
        ("read", "data", 6, 4090),
        ("write", "out", 7, 0),
        ("writev", "out", 10, 7),
        ("pwrite", "out", 8, 100),
        ("sendfile", "data", 16, 64),
        ("sendfile", "out", 16, 17),
        ("copy_file_range", "data", 32, 80),
        ("copy_file_range", "out", 32, 33),
    ]
    assert [c.size for c in calls if c.call == "read"] == [100, 50, 50]
    assert sum(c.count for c in calls if c.call == "sendfile") == 1
    assert [(c.call, c.path) for c in calls[-2:]] == [("mmap", "data"), ("fsync", "out")]


def test_streams_count_each_byte_once(tracer):
    tracer.run(tracer.probe, "streams")
    calls = tracer.calls()
    size = (tracer.work / "text").stat().st_size
    assert sum(c.bytes for c in calls if c.kind == WRITE) == size
    assert sum(c.bytes for c in calls if c.kind == READ) == size + 3
    assert sum(c.count for c in calls if c.call == "fputc") == 10000
    assert transfers(calls)[-1] == ("fread", "text", 3, 4)
    assert len(calls) < 30
    assert not any(c.error for c in calls)


def test_relative_paths_become_absolute(tracer):
    tracer.run(tracer.probe, "names")
    odd = 'sub/a "quoted"\nname'
    assert [(c.call, c.path) for c in tracer.calls()] == [
        ("mkdir", "sub"),
        ("open", "sub"),
        ("openat", odd),
        ("close", odd),
        ("fstatat", odd),
        ("statx", "sub"),
        ("chdir", "sub"),
        ("symlink", "sub/link"),
        ("lstat", "sub/link"),
        ("readlink", "sub/link"),
        ("rename", "sub/moved"),
        ("utime", "sub/moved"),
        ("unlink", "sub/moved"),
        ("chdir", str(tracer.work)),
        ("access", "data"),
        ("__xstat", "data"),
        ("opendir", "sub"),
        *[("readdir", "sub")] * 4,
        ("closedir", "sub"),
    ]


def test_failed_calls_have_their_errno(tracer):
    tracer.run(tracer.probe, "failures")
    assert [(c.call, c.error) for c in tracer.calls() if c.error] == [
        ("open", errno.ENOENT),
        ("fopen", errno.ENOENT),
        ("write", errno.EBADF),
        ("readv", errno.EFAULT),
        ("posix_fallocate", errno.EBADF),
        ("stat", errno.ENAMETOOLONG),
    ]


def test_a_reused_descriptor_is_not_taken_for_its_old_file(tracer):
    tracer.run(tracer.probe, "reuse")
    assert transfers(tracer.calls()) == [("read", "data", 77, 500)]


def test_every_kind_of_child_has_its_own_pid(tracer):
    tracer.run(tracer.probe, "family")
    by_pid = {}
    for call in tracer.calls():
        if call.kind == READ:
            assert (call.path, call.tid) == ("data", call.pid)
            by_pid.setdefault(call.pid, []).append(call.bytes)
    assert sorted(by_pid.values()) == [[1], [2], [10], [20], [30, 1], [40]]


def test_calls_survive_sigkill(cli):
    tracer = Tracer(cli)
    tracer.run(tracer.probe, "killed", status=-signal.SIGKILL)
    assert Counter(c.call for c in tracer.calls()) == {"open": 5000, "read": 5000, "close": 5000}


def test_no_call_is_lost_among_threads_signals_and_forks(tracer):
    handled = int(tracer.run(tracer.probe, "storm"))
    reads = [c for c in tracer.calls() if c.kind == READ]
    assert handled > 0
    assert Counter(c.bytes for c in reads) == {1: 100_000, 2: handled, 5: 10}
    assert {c.path for c in reads} == {"data"}
    assert set(Counter(c.tid for c in reads if c.bytes == 1).values()) == {2500}


def kept_and_dropped(tracer):
    (trace,) = tracer.traces()
    return len(trace.calls), sum(map(int, re.findall(r"dropped (\d+) call", str(trace.warnings))))


def test_a_call_takes_few_bytes(tracer):
    tracer.run(tracer.probe, "flood")
    kept, dropped = kept_and_dropped(tracer)
    assert kept + dropped == 300_001
    assert sum(path.stat().st_size for path in tracer.out.iterdir()) < 20 * kept


@pytest.mark.parametrize(("scenario", "limit"), [("flood", "1"), ("small_limit", "")])
def test_a_full_trace_counts_what_it_drops(tracer, scenario, limit):
    tracer.run(tracer.probe, scenario, LAGGARD_IO_MAX_MIB=limit)
    kept, dropped = kept_and_dropped(tracer)
    assert dropped > 0
    assert kept + dropped == 300_001


def test_a_folder_that_cannot_be_made_does_no_harm(tracer):
    assert "errno" in tracer.run(tracer.probe, "family", LAGGARD_DIR=str(tracer.work / "data/run"))


def test_the_process_ends_with_its_last_thread(tracer):
    assert tracer.run(tracer.probe, "main_thread_leaves") == "still flushed\n"
    assert len(tracer.calls()) == 3


@pytest.mark.parametrize("switch", ["", "0"])
def test_nothing_is_written_unless_switched_on(tracer, switch):
    tracer.run(tracer.probe, "transfers", LAGGARD_IO=switch)
    assert not tracer.out.exists()


def test_times_are_on_the_wall_clock(tracer):
    script = """
import os, time
file = os.open("data", os.O_RDONLY)
for index in range(3000):
    before = time.time_ns()
    os.pread(file, 1, 0)
    print(before, time.time_ns())
    if index % 100 == 0:
        time.sleep(0.004)
"""
    windows = [map(int, line.split()) for line in tracer.run(sys.executable, "-c", script).splitlines()]
    reads = [c for c in tracer.calls() if c.kind == READ and c.path == "data"]
    slack = 20_000
    for (before, after), call in zip(windows, reads, strict=True):
        assert before - slack <= call.start <= call.end <= after + slack


def test_a_running_process_can_be_read(tracer, cli):
    script = "import sys; open('data', 'rb').read(); print(flush=True); sys.stdin.read()"
    command = ["env", *map("=".join, tracer.settings.items()), sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tracer.work, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        deadline = time.monotonic() + 60
        while not any(c.bytes == 4096 for trace in tracer.traces() for c in trace.calls):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert job.returncode == 0


def test_python_imports_are_left_out(cli):
    tracer = Tracer(cli)
    (tracer.work / "helper.py").write_text(
        "import json, sqlite3, email.parser, numpy, os; os.path.realpath(numpy.__file__)"
    )
    tracer.run(sys.executable, "-c", "import helper; open('data', 'rb').read()")
    calls = tracer.calls()
    assert {c.path for c in calls if c.kind in (READ, WRITE)} == {"data"}
    assert not [c.path for c in calls if f"{sys.prefix}/lib/".startswith(f"{c.path}/")]


@pytest.mark.parametrize(
    ("include", "exclude", "expected"),
    [
        ("", "", {"a/one", "a/b/two", "ab/three"}),
        ("a", "", {"a/one", "a/b/two", "a/four.py"}),
        ("", "a/b/:/absent", {"a/one", "ab/three"}),
        ("a/b:ab", "a", {"a/b/two", "ab/three"}),
        ("/etc", "", {"/etc/passwd"}),
    ],
)
def test_filters(cli, include, exclude, expected):
    tracer = Tracer(cli)
    files = ["a/one", "a/b/two", "ab/three", "a/four.py"]
    for name in files:
        (tracer.work / name).parent.mkdir(exist_ok=True)
        (tracer.work / name).write_text("x")
    tracer.run("cat", *files, "/etc/passwd", LAGGARD_IO_INCLUDE=include, LAGGARD_IO_EXCLUDE=exclude)
    assert {c.path for c in tracer.calls()} == expected


def test_a_rank_that_is_set_late_names_the_whole_trace(tracer):
    script = "import os; open('data').close(); os.environ.update(RANK='5', WORLD_SIZE='8')"
    tracer.run(sys.executable, "-c", script)
    assert {trace.rank for trace in tracer.traces()} == {5}


def test_the_library_needs_only_the_c_library(cli):
    dynamic = subprocess.check_output(["readelf", "-d", cli.build / "lib/liblaggard_io.so"], text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z+_]+)", dynamic))
    assert needed <= {"c", "dl", "pthread", "ld"}
