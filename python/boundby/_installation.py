"""Finds the command and the libraries that were installed with this package."""

from functools import cache
from pathlib import Path

AGENT = "lib/boundby/libboundby-agent.so"
COMMAND = "bin/boundby"
LIBRARY = "lib/libboundby.so"


@cache
def root() -> Path:
    """The folder with our bin/ and lib/. Raises FileNotFoundError if there is none.

    It is the package's nearest parent with the agent in it, whether a virtual environment, ~/.local
    or /usr/local. sys.prefix is right only for the first.
    """
    package = Path(__file__).absolute().parent
    for parent in package.parents:
        if (parent / AGENT).exists():
            return parent
    raise FileNotFoundError(
        f"no lib/boundby above {package}; install boundby in a virtual environment"
    )
