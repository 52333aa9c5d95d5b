"""The `poolrt` command, which the package carries as a program of its own."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and a program that it executes would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "poolrt", ["poolrt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
