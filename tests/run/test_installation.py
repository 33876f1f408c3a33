import subprocess

import pytest

PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(job C CXX)
find_package(laggard 0.1 REQUIRED)
add_executable(job job.cpp step.c)
target_compile_features(job PRIVATE cxx_std_17)
target_link_libraries(job laggard::recorder laggard::pipeline)
"""
JOB = """
#include <laggard/recorder.hpp>
extern "C" void end_step();
int main() {
  for (int step = 0; step < 3; ++step) {
    { LAGGARD_SPAN("forward"); }
    end_step();
  }
}
"""
STEP = "#include <laggard/recorder.h>\nvoid end_step(void) { laggard_step(1); }\n"


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def prefix(cli):
    check("cmake", "--install", cli.build, "--prefix", cli.folder / "a prefix")
    return cli.folder / "a prefix"


def test_a_cmake_project_builds_against_the_installation_and_is_recorded(cli, prefix):
    for name, text in {"CMakeLists.txt": PROJECT, "job.cpp": JOB, "step.c": STEP}.items():
        (cli.folder / name).write_text(text)
    check("cmake", "-S", cli.folder, "-B", cli.folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    check("cmake", "--build", cli.folder / "build")
    done = check(prefix / "bin/laggard", "run", "-o", "run", "--io", "--", "build/job", cwd=cli.folder)
    assert done.stderr == ""
    assert cli.analyze("run")["ranks"][0]["steps"] == 3


def test_the_library_needs_only_libc_and_exports_only_its_abi(cli):
    library = cli.build / "lib/liblaggard.so"
    needed = [
        line.split()[1] for line in check("objdump", "-p", library).stdout.splitlines() if "NEEDED" in line
    ]
    assert all(name.startswith(("libc.", "ld-linux", "libpthread.")) for name in needed)
    symbols = check("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()
    assert symbols and all(symbol.startswith("laggard_") for symbol in symbols)
