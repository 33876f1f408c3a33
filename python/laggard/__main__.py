"""The `laggard` command of a pip installation: becomes the executable that lies in the package."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these at start-up, and a job under `laggard run` would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    executable = os.path.join(os.path.dirname(__file__), "bin", "laggard")
    os.execv(executable, ["laggard", *sys.argv[1:]])


if __name__ == "__main__":
    main()
