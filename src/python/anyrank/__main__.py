"""The anyrank command, which the package carries as a program of its own."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    # OpenBLAS's idle threads would spin at the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.execv(os.path.join(os.path.dirname(__file__), "anyrank"), ["anyrank", *sys.argv[1:]])


if __name__ == "__main__":
    main()
