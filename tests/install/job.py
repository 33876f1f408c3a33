"""The job that scripts/check-install records with an installed package."""

from pathlib import Path

import laggard

assert laggard.is_recording()
for _ in range(8):
    with laggard.span("load_data"):
        Path("shard").read_bytes()
    laggard.step(1)
assert len(laggard.analyze("traces").ranks) == 4
