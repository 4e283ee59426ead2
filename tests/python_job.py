"""Runs a Python program as a job of its own."""

import shlex
import textwrap

from harness import MPIRUN, python


def run(command, code, ranks=1, **how):
    (command.folder / "job.py").write_text(textwrap.dedent(code))
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    return command.shell(shlex.join([*launcher, *python(), "job.py"]) + " 2>&1", timeout=120, **how)
