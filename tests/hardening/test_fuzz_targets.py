"""Replays the fuzz targets on their seeds, and on the inputs with which they once found a fault."""

import subprocess
import sys


def test_each_target_takes_its_seeds_and_survives_its_findings(cli):
    replay = cli.build / "tests/bin/fuzz_replay"
    subprocess.run([sys.executable, cli.root / "fuzz/seeds.py", cli.executable, cli.folder], check=True)
    targets = subprocess.check_output([replay], text=True).split()
    assert {folder.name for folder in cli.root.glob("fuzz/findings/*")} <= set(targets)
    for target in targets:
        seeds = [str(path) for path in cli.folder.glob(f"{target}/*")]
        findings = list(cli.root.glob(f"fuzz/findings/{target}/*"))
        taken = subprocess.check_output([replay, target, *seeds, *findings], text=True, timeout=120)
        assert seeds, f"fuzz/seeds.py has no seed for {target}"
        assert set(seeds) <= set(taken.splitlines())
