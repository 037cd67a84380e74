"""Callers other than root: their credentials, and the cgroups that they run in."""

import os
import resource
import socket
import subprocess
import time

from support.harness import BUILD, HANG_TIMEOUT_S, PING, PMUCTL, READ, TIMEOUT_S, Client

DENIED = {"error": "org.varlink.service.PermissionDenied", "parameters": {}}
ALICE, BOB, STRANGER, MEMBER = 64001, 64002, 64003, 64004
PMUD_GROUP, TEAM = 64123, 64124
OLD_KERNEL = {
    "LD_PRELOAD": str(BUILD / "tests/programs/old-kernel.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}
SANITIZED = b"libasan" in PMUCTL.read_bytes()


def limit_resources(pid=0):
    """Limits a process's CPU time and memory. A sanitizer reserves terabytes, so it is exempt."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (20, 20))
    if not SANITIZED:
        resource.prlimit(pid, resource.RLIMIT_AS, (512 << 20, 512 << 20))


def in_mount_namespace(script):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def with_accounts(daemon):
    """A wrapper for the daemon, under which it alone sees the users and groups of the tests."""
    (daemon.directory / "group").write_text(f"pmud:x:{PMUD_GROUP}:\nteam:x:{TEAM}:\n")
    (daemon.directory / "passwd").write_text(f"alice:x:{ALICE}:{ALICE}::/:/bin/false\n")
    return in_mount_namespace(
        f"for name in group passwd; do mount --bind {daemon.directory}/$name /etc/$name; done"
    )


def connect_as(daemon, uid, groups=(), gid=None):
    """Connects as another user. The kernel records the effective credentials at connect()."""
    saved = os.getgroups()
    os.setgroups(groups)
    os.setegid(gid or uid)
    os.seteuid(uid)
    try:
        return daemon.connect()
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(saved)


def move(cgroups, name, pid):
    (cgroups.directory / name / "cgroup.procs").write_text(str(pid))


class ClientInCGroup(Client):
    """A connection made by another process, which stays in a cgroup until the test ends.

    With waits_first, the process waits and pings before it connects, as docs/security.md asks of a
    new process before Linux 6.5.
    """

    def __init__(self, daemon, cgroups, name, uid=BOB, waits_first=True):
        self.socket = socket.socket(socket.AF_UNIX)
        self.pending = bytearray()
        daemon.clients.append(self)

        def connect():
            move(cgroups, name, 0)
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            if waits_first:
                time.sleep(0.01)
                with Client(daemon.socket) as first:
                    first.call(PING)
            self.socket.connect(str(daemon.socket))

        self.process = subprocess.Popen(["sleep", "infinity"], preexec_fn=connect)
        cgroups.processes.append(self.process)
        self.socket.settimeout(TIMEOUT_S)


def pmuctl_as(daemon, uid, *arguments, status=0, cgroup=None, environment=()):
    """Runs pmuctl as another user: by descriptor, since that user may not reach the build."""

    def enter():
        if cgroup:
            (cgroup / "cgroup.procs").write_text("0")
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)

    with open(PMUCTL, "rb") as program:
        done = subprocess.run(
            ["pmuctl", "--socket", daemon.socket, *arguments],
            executable=f"/proc/self/fd/{program.fileno()}",
            pass_fds=[program.fileno()],
            preexec_fn=enter,
            env={**os.environ, **dict(environment)},
            capture_output=True,
            text=True,
            timeout=HANG_TIMEOUT_S,
        )
    assert done.returncode == status, done.stderr
    return done


def visible_series(client, **parameters):
    """What a Read shows, as {(profile, the last part of the path or the device)}."""
    readings = client.call(READ, parameters)["parameters"]["readings"]
    return {(r["profile"], r.get("device") or r["cgroup"].split("/", 2)[-1]) for r in readings}


def last_reply(client):
    while (reply := client.receive()).get("continues"):
        pass
    return reply


def limit_of(reply):
    assert reply.get("error") == "io.pmud.counters.LimitExceeded", str(reply)[:200]
    return reply["parameters"]["limit"], reply["parameters"]["maximum"]
