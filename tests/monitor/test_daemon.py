"""The daemon's collectors, its control socket and its guards, on the real kernel."""

import contextlib
import json
import os
import random
import re
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
from daemon_support import eventually, http_server, need, running, start_daemon_fixture  # noqa: F401

FAST = ("--interval", "200ms", "--sample-interval", "20ms")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_a_collector_that_cannot_work_says_why_once_and_the_rest_go_on(start_daemon, tmp_path):
    daemon = start_daemon(*FAST, "--sys", tmp_path, "--events", "no_such_event")
    eventually(lambda: daemon.value("laggard_sampled_cpu_busy_ratio_count") > 20)
    [(labels, up)] = daemon.series("laggard_collector_up", collector="infiniband")
    assert (up, labels["reason"]) == (0, "no InfiniBand or RoCE port")
    assert daemon.value("laggard_collector_up", collector="events:no_such_event") == 0
    assert daemon.log().count("infiniband is off") == 1
    assert daemon.value("laggard_uptime_seconds") == pytest.approx(
        time.clock_gettime(time.CLOCK_BOOTTIME), abs=30
    )
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert not daemon.socket.exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--interval", "soon"], "--interval takes a duration"),
        (["--sample-interval", "1ms"], "10ms or more"),
        (["--interval", "1s", "--sample-interval", "2s"], "must not exceed"),
        (["--collectors", "cpus"], "no collector 'cpus'"),
        (["--otlp", "https://127.0.0.1:1"], "TLS"),
        (["--history", "/dev/null/history.db"], "/dev/null/history.db"),
        (["--for", "1s"], "boost"),
        (["status"], "no daemon answers at control"),
    ],
)
def test_bad_usage_is_explained(cli, args, message):
    done = cli.run(
        "daemon", "--listen", "none", "--no-tracing", "--socket", "control", *args, status=2, timeout=30
    )
    assert message in done.stderr


def test_defaults_are_loopback_and_a_socket_that_the_command_finds(cli):
    need(["unshare", "-rn", "true"], "needs a network namespace")
    script = """laggard daemon 2>log &
                until laggard daemon status >status 2>&1; do kill -0 $! || break; sleep 0.05; done
                cat /proc/net/unix; kill $!; wait"""
    env = {k: v for k, v in os.environ.items() if k != "KINETO_IPC_SOCKET_DIR"}
    sockets = subprocess.check_output(
        ["unshare", "-rn", "sh", "-c", script], cwd=cli.folder, env=env, text=True
    )
    assert "@laggard-0\n" in sockets and "@dynolog@\n" in sockets
    assert "http://127.0.0.1:9465/metrics" in (cli.folder / "log").read_text()
    assert re.search("sampling every 1.00 s, reporting every 60", (cli.folder / "status").read_text())


def test_it_sleeps_between_samples(start_daemon):
    daemon = start_daemon("--interval", "1h", "--sample-interval", "1h")

    def wake_ups():
        files = Path(f"/proc/{daemon.process.pid}/task").glob("*/status")
        return sum(int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", f.read_text())[1]) for f in files)

    def quiet():
        before = wake_ups()
        time.sleep(1.1)
        return wake_ups() == before

    eventually(quiet, 20)


def test_a_boost_adds_events_and_samples_for_its_time_only(cli, start_daemon):
    daemon = start_daemon("--interval", "200ms", "--events", "cpu-clock")
    daemon.need("events:cpu-clock")
    boost = ("daemon", "boost", "--socket", daemon.socket, "--for")
    done = cli.run(*boost, "2s", "--sample-interval", "10ms", "--events", "{page-faults,context-switches}")
    assert "on   events:page-faults,context-switches" in done.stdout
    eventually(lambda: daemon.value("laggard_sample_interval_seconds") == 0.01)
    assert daemon.value("laggard_perf_events_total", event="context-switches") > 0
    eventually(lambda: not daemon.series("laggard_perf_events_total", event="context-switches"))
    eventually(lambda: daemon.value("laggard_sample_interval_seconds") == 0.2)
    cpus = daemon.value("laggard_perf_events_per_second", event="cpu-clock") / 1e9
    assert cpus == pytest.approx(os.cpu_count(), rel=0.3)
    assert "no_such" in cli.run(*boost, "5s", "--events", "no_such", status=1).stdout
    assert "at most 1h" in cli.run(*boost, "2h", "--events", "cycles", status=2).stderr


@as_root
def test_a_tracepoint_counts_every_call(start_daemon):
    mount = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing && exec "$@"', "sh"]
    need([*mount, "true"], "needs tracefs")
    event = "syscalls:sys_enter_getpgid"
    daemon = start_daemon(*FAST, "--events", event, prefix=mount)
    daemon.need(f"events:{event}")
    before = daemon.value("laggard_perf_events_total", event=event)
    for _ in range(5000):
        os.getpgid(0)
    eventually(lambda: daemon.value("laggard_perf_events_total", event=event) - before >= 4999.9)
    assert daemon.value("laggard_perf_events_total", event=event) - before < 5100


@pytest.fixture
def slurm_cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    root = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if root is None or not os.access(root, os.W_OK):
        pytest.skip("needs a writable cgroup2 mount")
    job = root / f"laggard-test-slurm-{os.getpid()}" / "job_77"
    job.mkdir(parents=True)
    yield job
    job.rmdir()
    job.parent.rmdir()


def test_a_busy_job_has_a_name_and_its_own_counters(slurm_cgroup, start_daemon):
    pattern = f"{slurm_cgroup.parent.name}/job_*"
    daemon = start_daemon("--interval", "1s", "--events", "cpu-clock", "--cgroups", pattern)
    daemon.need("cgroup_events:cpu-clock")
    burn = "import sys, time; input()\nwhile time.process_time() < 0.6: pass\ninput()"
    with running([sys.executable, "-c", burn], stdin=subprocess.PIPE, bufsize=0) as job:
        (slurm_cgroup / "cgroup.procs").write_text(str(job.pid))
        daemon.value("laggard_job_processes", slurm_job="77", uid=str(os.getuid()))
        job.stdin.write(b"\n")
        eventually(lambda: 0.5 < daemon.value("laggard_job_cpu_seconds_total", slurm_job="77") < 0.7)
        eventually(lambda: 0.5e9 < daemon.value("laggard_cgroup_perf_events_total", slurm_job="77") < 0.9e9)


def test_gpus_through_nvml_gpm_and_dcgm(cli, start_daemon):
    if not (cli.build / "tests/nvml").exists():
        pytest.skip("built without nvml.h")
    page = b"".join(b'DCGM_FI_PROF_SM_ACTIVE{gpu="%d",UUID="GPU-%d"} 0.5\n' % (n, n) for n in (0, 1))
    library = {"LD_LIBRARY_PATH": str(cli.build / "tests/nvml")}
    holder = running(["sleep", "600"], env={"SLURM_JOB_ID": "4242", "SLURM_JOB_GPUS": "1"})
    with holder as process, http_server(lambda *_: (200, page)) as exporter:
        daemon = start_daemon(
            *FAST, "--dcgm-exporter", exporter, env=library | {"TEST_NVML_PID": str(process.pid)}
        )
        assert daemon.value("laggard_job_gpu_memory_bytes", gpu="1", slurm_job="4242") == 1 << 30
        assert daemon.value("laggard_job_gpu_allocated", gpu="1", slurm_job="4242") == 1
        assert daemon.value("laggard_gpu_sm_active_ratio", gpu="1") == 0.5
        expected = {
            "utilisation_ratio": 0.97,
            "memory_used_bytes": 60 << 30,
            "power_watts": 650,
            "sm_clock_hertz": 1.1e9,
            "throttled_thermal_ratio": 1,
            "throttled_power_ratio": 0,
            # The test library gives each GPM metric its id as its value.
            "sm_active_ratio": 0.02,
            "sm_occupancy_ratio": 0.03,
            "tensor_active_ratio": 0.05,
            "dram_active_ratio": 0.10,
            "pcie_transmitted_bytes_per_second": 20 << 20,
            "nvlink_received_bytes_per_second": 60 << 20,
            "nvlink_transmitted_bytes_per_second": 61 << 20,
        }
        assert {name: daemon.value(f"laggard_gpu_{name}", gpu="0") for name in expected} == pytest.approx(
            expected
        )
        assert not daemon.series("laggard_gpu_power_watts", gpu="1")
        assert not daemon.series("laggard_gpu_fp64_active_ratio")
        assert daemon.value("laggard_gpu_info", gpu="2") == 0
        subprocess.run(["promtool", "check", "metrics"], input=daemon.page(), text=True, check=True)
    driverless = start_daemon(*FAST, env=library)
    eventually(lambda: "gpu is off: NVML does not start: Driver Not Loaded" in driverless.log())


def status_of(daemon, request):
    with daemon.connect() as connection:
        connection.sendall(request)
        return int(connection.recv(4096).split()[1])


def test_http_is_read_only_and_slow_clients_hold_up_nobody(start_daemon):
    daemon = start_daemon(*FAST)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(daemon.connect()).sendall(b"GET /metr")
        assert status_of(daemon, b"GET /metrics?x=1 HTTP/1.1\r\n\r\n") == 200
        assert status_of(daemon, b"POST /metrics HTTP/1.1\r\n\r\n") == 405
        assert status_of(daemon, b"GET /../control HTTP/1.1\r\n\r\n") == 404
        assert status_of(daemon, b"\x16\x03\x01\r\n\r\n") == 400
        assert status_of(daemon, b"GET /metrics HTTP/1.1\r\nA: ".ljust(16384, b"a")) == 431
        assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 150 + 4 * os.cpu_count()


def control(path, text):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(text.encode())
        return connection.makefile().read()


def poll_datagram(ready=True):
    return struct.pack("=Q32siiqi", 20, b"req", 3 if ready else 1, 1, 7, os.getpid())


@contextlib.contextmanager
def trainer_socket(daemon):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as trainer:
        trainer.bind(str(daemon.folder / "trainer"))
        trainer.connect(str(daemon.folder / "dynolog"))
        trainer.settimeout(30)
        yield trainer


def test_malformed_messages_change_nothing(start_daemon):
    daemon = start_daemon()
    good, noise = poll_datagram(), random.Random(1)
    with trainer_socket(daemon) as trainer:
        for size in range(len(good)):
            trainer.send(good[:size])
            trainer.send(noise.randbytes(size * 50))
        for bad in (good + b"x", b"\xff" * 8 + good[8:], good[:44] + b"\xff\xff\xff\x7f" + good[48:]):
            trainer.send(bad)
        assert "\ntrainer " not in control(daemon.socket, "laggard-control 1\naction trainers\n\n")
        trainer.send(good)
        assert trainer.recv(999) == struct.pack("=Q32s", 0, b"req")
    assert "different versions" in control(daemon.socket, "laggard-control 2\naction status\n\n")
    assert "must be from" in control(daemon.socket, "laggard-control 1\naction boost\nduration_ns -1\n\n")
    assert f"trainer {os.getpid()} " in control(daemon.socket, "laggard-control 1\naction trainers\n\n")


@as_root
def test_another_user_reaches_neither_the_processes_nor_the_counters(start_daemon):
    daemon = start_daemon()
    with trainer_socket(daemon) as trainer:
        trainer.send(poll_datagram())
        trainer.recv(999)
        os.seteuid(65534)
        try:
            replies = [
                control(daemon.socket, f"laggard-control 1\naction {request}\n\n")
                for request in (
                    "trainers",
                    f"trace\ntarget {os.getpid()} /tmp/x.json",
                    "boost\nevents cycles",
                )
            ]
        finally:
            os.seteuid(0)
        assert "\ntrainer " not in replies[0]
        assert "not a PyTorch process of yours" in replies[1]
        assert "only root" in replies[2]
        trainer.send(poll_datagram())
        assert len(trainer.recv(999)) == 40


def test_json_lines_carry_quantiles_and_digests(start_daemon, tmp_path):
    lines = tmp_path / "reports.jsonl"
    lines.write_text('{"cut')
    daemon = start_daemon(*FAST, "--collectors", "cpu", "--json-lines", lines, "--json-digests")
    eventually(lambda: lines.read_text().count("\n") > 3)
    daemon.process.terminate()
    daemon.process.wait(30)
    reports = [json.loads(line) for line in lines.read_text().splitlines()[1:]]
    assert [report["start"] for report in reports[1:]] == [report["end"] for report in reports[:-1]]
    busy = [row for report in reports for row in report["series"] if row["metric"] == "cpu.busy"]
    assert max(row["samples"] for row in busy) > 1
    for row in busy:
        assert 0 <= row["p50"] <= row["p90"] <= row["p99"] <= row["max"] <= 100
        assert sum(weight for _, weight in row["digest"]) == row["samples"]
