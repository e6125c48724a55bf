"""`python -m boundby`: the `boundby` command, running scripts under this interpreter."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def installed_command() -> Path:
    """The bin/boundby of the installation that holds this package.

    Its root is the nearest parent with the agent in it, whether a virtual environment, ~/.local
    or /usr/local. sys.prefix is right only for the first.
    """
    package = Path(__file__).parent
    for root in package.parents:
        if (root / "lib/boundby/libboundby-agent.so").exists():
            return root / "bin/boundby"
    sys.exit(f"boundby: no lib/boundby above {package}; install boundby in a virtual environment")


def main() -> NoReturn:
    command = str(installed_command())
    # Python ignores these at start-up, and the profiled program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command, [command, *sys.argv[1:]], {**os.environ, "BOUNDBY_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
