"""Runs programs under the I/O tracer and reads what it wrote."""

import json
import os
import subprocess
from types import SimpleNamespace

READ, WRITE = 0, 1


class Tracer:
    def __init__(self, cli, writer=""):
        self.build = cli.build
        self.probe = cli.build / "tests/bin/io_probe"
        self.work = cli.folder.resolve() / "work"
        self.out = cli.folder.resolve() / "run"
        self.work.mkdir()
        (self.work / "data").write_bytes(bytes(4096))
        self.settings = {
            "LD_PRELOAD": str(cli.build / "lib/liblaggard_io.so"),
            "LAGGARD_IO": "1",
            "LAGGARD_DIR": str(self.out),
            "LAGGARD_IO_WRITER": writer,
        }

    def run(self, *command, status=0, **environment):
        done = subprocess.run(
            command,
            cwd=self.work,
            env=os.environ | self.settings | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def traces(self):
        dump = subprocess.check_output([self.build / "tests/bin/io_dump", *sorted(self.out.glob("*.lgio"))])
        return json.loads(dump, object_hook=lambda fields: SimpleNamespace(**fields))

    def calls(self):
        """Every call in order of time, with paths relative to the working folder."""
        traces = self.traces()
        assert [warning for trace in traces for warning in trace.warnings] == []
        calls = sorted((call for trace in traces for call in trace.calls), key=lambda call: call.start)
        for call in calls:
            call.path = call.path.removeprefix(f"{self.work}/")
            call.pid, call.tid = map(int, call.thread.split()[-3::2])
        return calls
