"""Python imports this at start-up in a job under `laggard run`. Any Python must be able to parse it."""

import os
import sys


def _start():  # type: () -> None  # noqa: ANN202
    try:
        if sys.version_info < (3, 10):  # noqa: UP036
            raise RuntimeError("the recorder needs Python 3.10 or later")
        import laggard_hooks

        laggard_hooks.install()
    except Exception as error:
        sys.stderr.write("laggard: warning: " + sys.executable + " runs unrecorded: " + str(error) + "\n")


def _run_hidden_sitecustomize():  # type: () -> None  # noqa: ANN202
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


_start()
_run_hidden_sitecustomize()
