"""A private SLURM cluster on this machine. Each node has four made-up GPUs."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time

PATH = f"{os.environ['PATH']}:/usr/sbin"
HOST = socket.gethostname().split(".")[0]


CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
TmpFS={folder}/spool-%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={nodes} NodeHostname={hosts} NodeAddr={addresses} Port={node_ports} CPUs=16 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""


def is_installed():
    return all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd", "srun"))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def configure(folder, nodes):
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    for number in range(4):
        (folder / f"card{number}").symlink_to("/dev/null")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/card[0-3]\n")
    port, *node_ports = map(str, free_ports(1 + len(nodes)))
    lists = {
        "nodes": nodes,
        "hosts": [HOST] * len(nodes),
        "addresses": ["127.0.0.1"] * len(nodes),
        "node_ports": node_ports,
    }
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(
            host=HOST,
            port=port,
            user=getpass.getuser(),
            folder=folder,
            **{name: ",".join(items) for name, items in lists.items()},
        )
    )


@contextlib.contextmanager
def cluster(folder, nodes):
    """Gives the variables with which SLURM's commands reach it."""
    configure(folder, nodes)
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    environment = os.environ | variables | {"PATH": PATH}

    def ask(*words):
        return subprocess.run(words, env=environment, capture_output=True, text=True).stdout

    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*words):
            daemon = stack.enter_context(
                subprocess.Popen(words, env=environment, stdout=log, stderr=log)
            )
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        for node in nodes:
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: ask("sinfo", "-hN", "-o", "%T").split() == ["idle"] * len(nodes))
        try:
            yield variables
        finally:
            ask("scancel", "--me")
            wait_until(lambda: not ask("squeue", "-h"))
