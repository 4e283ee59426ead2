"""A job that stays up and runs one command line after another, since starting MPI takes longer than
most cases do. Each runs through resident.c, on a communicator of the first few ranks. Idle ranks
sleep on a socket, where MPI would have them spin."""

import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RANKS = 5


def serve(module, address):
    from mpi4py import MPI

    command = ctypes.CDLL(module).anyrank_resident_command
    os.environ["NCCL_HOSTID"] = str(os.getpid())  # see AS_HOSTS in harness.py
    world = MPI.COMM_WORLD
    groups = {count: world.Split(world.rank < count) for count in range(1, RANKS + 1)}
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + address)
    lines = link.makefile("rw")
    print(world.rank, file=lines, flush=True)
    for line in lines:
        words, ranks, folder, streams = json.loads(line)
        os.chdir(folder)
        for number, path in enumerate(streams, 1):
            with open(path, "a") as file:
                os.dup2(file.fileno(), number)
        argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
        print(command(groups[ranks].py2f(), len(words), argv), file=lines, flush=True)


class Resident:
    def __init__(self, launcher, module, env):
        self.folder = tempfile.TemporaryDirectory(prefix="anyrank-")
        address = Path(self.folder.name).name
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("\0" + address)
            listener.listen()
            listener.settimeout(120)
            self.process = subprocess.Popen(
                [*launcher, __file__, module, address],
                env=env
                | {"OMPI_MCA_orte_tmpdir_base": self.folder.name, "TMPDIR": self.folder.name},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
            links = [open(listener.accept()[0].detach(), "r+b", 0) for _ in range(RANKS)]  # noqa: SIM115
        self.links = sorted(links, key=lambda link: int(link.readline()))

    def execute(self, words, ranks, folder, timeout):
        """After a crash or a timeout, the job is closed."""
        streams = [Path(self.folder.name, name) for name in ("stdout", "stderr")]
        for path in streams:
            path.write_text("")
        for link in self.links[:ranks]:
            link.write(
                json.dumps([words, ranks, str(folder), [str(path) for path in streams]]).encode()
                + b"\n"
            )
        deadline, statuses, waiting = time.monotonic() + timeout, set(), self.links[:ranks]
        while waiting and -signal.SIGKILL not in statuses:
            ready = select.select(waiting, [], [], max(deadline - time.monotonic(), 0))[0]
            if not ready:
                self.close()
                raise subprocess.TimeoutExpired(words, timeout)
            statuses |= {int(link.readline() or -signal.SIGKILL) for link in ready}
            waiting = [link for link in waiting if link not in ready]
        printed = [path.read_text(errors="replace") for path in streams]
        # CUDA's errors last as long as the process, and would fail the tests that follow.
        if min(statuses) < 0 or "the GPU failed" in printed[1]:
            self.close()
        assert len(statuses) == 1, (statuses, printed)
        return subprocess.CompletedProcess(words, statuses.pop(), *printed)

    def close(self):
        """Ranks that are well end when their sockets close, and MPI then removes its files."""
        links, self.links = self.links, []
        for link in links:
            link.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        # pkill would deadlock under a sanitizer that was preloaded for Python.
        plain = os.environ | {"LD_PRELOAD": ""}
        subprocess.run(
            ["pkill", "-KILL", "--session", str(self.process.pid)], env=plain, check=False
        )
        self.process.wait()
        self.folder.cleanup()


if __name__ == "__main__":
    serve(*sys.argv[1:])
