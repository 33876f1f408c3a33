"""`laggard dlio-report`."""

import json
import random
import statistics

import pytest
from dlio_folder import iostat_text, write_run


def row(label, values, indent=4):
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    cells = [
        statistics.mean(values),
        statistics.stdev(values),
        min(values),
        statistics.median(values),
        cuts[89],
        cuts[98],
        max(values),
    ]
    return " " * indent + label.ljust(35) + "".join(f"{cell:12.2f} " for cell in cells) + "\n"


def report(cli, *flags):
    done = cli.run("dlio-report", "--output-folder", "run", *flags)
    (file,) = (cli.folder / "run").glob("DLIO_*report.txt")
    return file.read_text(), done.stderr


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run")


@pytest.mark.parametrize("current", [True, False])
def test_layout_and_figures(cli, tmp_path, current):
    write_run(tmp_path / "run", current)
    text, warnings = report(cli)
    assert warnings == ""
    assert (tmp_path / "run/DLIO_unet_report.txt").exists()
    assert (
        "Overall\n\n"
        "    Run name:                     unet\n"
        "    Started:                      2025-03-04 13:00:00.250000\n"
        "    Ended:                        2025-03-04 13:00:12.250000\n"
        "    Duration (s):                 12.00\n"
        "    Num Ranks:                    2\n"
        "    Batch size (per rank):        4\n"
        "    Eval batch size:              2\n\n"
    ) in text
    assert row("  MB/s (derived from Samples/s):", [45, 48]) in text
    # Every sample counts once, not twice.
    assert row("    R Bandwidth (MB/s):", [n * n / 4 for n in range(1, 16)]) in text
    block, evaluation = text.split("    Block 2\n")[1].split("    Eval 2\n")
    assert "        Avg processing time / rank (s):        4.00\n" in block
    assert row("  Samples/s:", [16] * 8, 8) + row("  MB/s (derived from Samples/s):", [48] * 8, 8) in block
    assert row("    User (%):", [21.5 + n for n in range(8, 12)], 8) in block
    assert (
        f"        Duration (s):        {'0.5' if current else '0.50'}\n"
        in block.split("    Checkpoint 2\n")[1]
    )
    assert row("  Samples/s:", [8] * 6, 8) in evaluation


def test_rounding_is_pythons_even_at_ties(cli, run):
    generator, log = random.Random(1), json.loads(iostat_text(17))
    samples = log["sysstat"]["hosts"][0]["statistics"]
    for sample in samples:
        sample["disk"] = [
            {"disk_device": f"d{n}", "rMB/s": generator.choice([0, 0, 0.01, 0.03, 0.15, 7.37])}
            for n in range(400)
        ]
    (run / "iostat.json").write_text(json.dumps(log))
    first_block = report(cli)[0].split("    Block 1\n")[1].split("    Checkpoint 1\n")[0]
    got = [line for line in first_block.splitlines(keepends=True) if "R Bandwidth" in line]
    assert got == [
        row("    R Bandwidth (MB/s):", [sample["disk"][n]["rMB/s"] for sample in samples[1:5]], 8)
        for n in range(400)
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"stamp": "%d/%m/%y %H:%M:%S"},
        {"stamp": "%d.%m.%Y %H:%M:%S"},
        {"stamp": "%m/%d/%Y %I:%M:%S %p"},
        {"stamp": "%Y-%m-%dT%H:%M:%S-0500"},
        {"stamp": "%Y-%m-%dT%H:%M:%S+0000"},
        {"stamp": "%Y年%m月%d日 %H時%M分%S秒"},
        {"unit": "kB"},
    ],
    ids=str,
)
def test_every_form_of_iostat_gives_the_same_report(cli, run, options):
    expected = report(cli)
    (run / "iostat.json").write_text(iostat_text(17, **options))
    assert report(cli) == expected


@pytest.mark.parametrize("cut", [16, 90])
def test_a_cut_off_iostat_file_keeps_its_samples(cli, run, cut):
    expected, _ = report(cli)
    (run / "iostat.json").write_text(iostat_text(17)[:-cut])
    text, warnings = report(cli)
    assert text == expected
    assert "iostat.json: it is cut off" in warnings


@pytest.mark.parametrize(
    "name",
    [
        "0_output.json",
        "1_output.json",
        "0_per_epoch_stats.json",
        "summary.json",
        "iostat.json",
        ".hydra/config.yaml",
    ],
)
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_missing_or_damaged_file_is_named(cli, run, name, damage):
    if damage == "missing":
        (run / name).unlink()
    else:
        (run / name).write_text((run / name).read_text()[:70])
    text, warnings = report(cli)
    assert name in warnings
    assert "    Block 2\n" in text


def test_without_epochs_or_ranks_nothing_is_written(cli, run):
    for pattern, message in (
        ("*_output.json", "0_output.json is missing"),
        ("*_stats.json", "per_epoch_stats.json"),
    ):
        for file in run.glob(pattern):
            file.unlink()
        assert message in cli.run("dlio-report", "-of", "run", status=2).stderr
    assert "nowhere" in cli.run("dlio-report", "-of", "nowhere", status=2).stderr
    assert not list(run.glob("DLIO*"))


def test_other_faults_get_a_warning(cli, run):
    output = json.loads((run / "1_output.json").read_text())
    output["1"]["proc"]["block1"][3] = 0.0
    (run / "1_output.json").write_text(json.dumps(output))
    log = json.loads(iostat_text(17).replace("03/04/25", "03/09/25"))
    for sample in log["sysstat"]["hosts"][0]["statistics"]:
        sample["disk"] = []
    (run / "iostat.json").write_text(json.dumps(log))
    text, warnings = report(cli)
    assert "1 step that took no time" in warnings
    assert "lists no device" in warnings
    assert "lie outside the run" in warnings
    assert "inf" not in text


def test_the_configuration_wins_over_flags(cli, run):
    flags = ["-np", 9, "-e", 1, "-bs", 7, "-bse", 3, "-de", "True", "-c", "true", "-d", "False", "-n", "mine"]
    assert report(cli, *flags) == report(cli)
    (run / "DLIO_unet_report.txt").unlink()
    text, _ = report(cli, *flags, "-hf", "elsewhere")
    assert (run / "DLIO_mine_report.txt").exists()
    assert "Batch size (per rank):        7\n    Eval batch size:              3\n" in text
    assert "Epoch 2" not in text
    assert "true or false" in cli.run("dlio-report", "-de", "maybe", status=2).stderr
