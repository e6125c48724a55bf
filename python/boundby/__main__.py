"""`python -m boundby`: the `boundby` command, running scripts under this interpreter."""

import os
import signal
import sys
from typing import NoReturn

from ._installation import COMMAND, root


def main() -> NoReturn:
    try:
        command = str(root() / COMMAND)
    except FileNotFoundError as error:
        sys.exit(f"boundby: {error}")
    # Python ignores these at start-up, and the profiled program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command, [command, *sys.argv[1:]], {**os.environ, "BOUNDBY_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
