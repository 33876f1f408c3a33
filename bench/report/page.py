"""Measures the report.html of a made-up job with every kind of data: size, and time to write and draw.

    python bench/report/page.py [--build build] [--ranks 1024] [--steps 10000]

Exits with 1 if the page is over 10 MB or takes over 2 s to draw.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

MOST_BYTES = 10e6
MOST_SECONDS = 2.0


def seconds_to_draw(browser: Browser, file: Path) -> tuple[float, float]:
    """Wall and main-thread CPU time, from the start of navigation until the last chart is drawn."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(file.as_uri())
    page.wait_for_selector("body[data-drawn]")
    milliseconds = float(page.evaluate("document.body.dataset.drawn"))
    metrics = {
        metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
    }
    page.close()
    return milliseconds / 1000, metrics["ThreadTime"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder) / "report.html"
        command = [options.build / "tests/bin/synthetic_report", str(options.ranks), str(options.steps), file]
        render_seconds = float(subprocess.check_output(command))
        size = file.stat().st_size
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
        )
        times, cpu_times = zip(*(seconds_to_draw(browser, file) for _ in range(options.runs)), strict=True)

    print(f"{options.ranks} ranks by {options.steps} steps: {size / 1e6:.2f} MB")
    print(f"written in {render_seconds} s of CPU")
    print(f"drawn in {statistics.median(times):.2f} s (median; {min(times):.2f} to {max(times):.2f})")
    print(f"with {statistics.median(cpu_times):.2f} s of CPU on the page's main thread")
    return int(size > MOST_BYTES or statistics.median(times) > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
