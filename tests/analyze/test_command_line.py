import re
import subprocess


def commands(cli):
    return re.findall(r"^  ([a-z-]+)  ", cli.run("--help").stdout, re.MULTILINE)


def test_every_command_has_help_with_an_example(cli):
    names = commands(cli)
    assert {
        "analyze",
        "run",
        "watch",
        "compare",
        "export",
        "masking",
        "dlio-report",
        "daemon",
        "trace",
    } <= set(names)
    for name in names:
        assert re.search(rf"Examples?:\n  .*laggard {name}", cli.run(name, "--help").stdout), name


def test_version(cli):
    assert re.fullmatch(r"laggard \d+\.\d+\.\d+\n", cli.run("--version").stdout)


def test_bad_usage_exits_2_with_the_cause(cli):
    assert "'analyse' is not a command" in cli.run("analyse", status=2).stderr
    assert "PATH is required" in cli.run("analyze", status=2).stderr
    assert "--fast" in cli.run("analyze", ".", "--fast", status=2).stderr


def test_bash_completes_commands_and_options(cli):
    def complete(*words):
        call = f"COMP_WORDS=(laggard {' '.join(words)}); COMP_CWORD={len(words)}; "
        call += '_laggard; echo "${COMPREPLY[@]}"'
        script = cli.run("completion", "bash").stdout + call
        return subprocess.run(
            ["bash", "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()

    assert complete("ana") == ["analyze"]
    assert complete("analyze", "--js") == ["--json"]
