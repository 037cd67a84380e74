"""Callers other than root: their credentials, and the cgroups that they run in."""

import os
import resource
import socket
import subprocess
import time

from support.harness import BUILD, PATIENCE, PMUCTL, Client

READ = "io.pmud.counters.Read"
WATCH = "io.pmud.counters.Watch"
PING = "io.systemd.service.Ping"
DENIED = {"error": "org.varlink.service.PermissionDenied", "parameters": {}}
ALICE, BOB, STRANGER, MEMBER = 64001, 64002, 64003, 64004
PMUD_GROUP, TEAM = 64123, 64124
OLD_KERNEL = {
    "LD_PRELOAD": str(BUILD / "tests/programs/old-kernel.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}
SANITIZED = b"libasan" in PMUCTL.read_bytes()


def cap(pid=0):
    """On a process's CPU time and memory. A sanitizer reserves terabytes."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (20, 20))
    if not SANITIZED:
        resource.prlimit(pid, resource.RLIMIT_AS, (512 << 20, 512 << 20))


def in_mount_namespace(script):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def with_accounts(daemon):
    """A wrapper. Only the daemon sees that there are such users and groups."""
    (daemon.folder / "group").write_text(f"pmud:x:{PMUD_GROUP}:\nteam:x:{TEAM}:\n")
    (daemon.folder / "passwd").write_text(f"alice:x:{ALICE}:{ALICE}::/:/bin/false\n")
    return in_mount_namespace(
        f"for name in group passwd; do mount --bind {daemon.folder}/$name /etc/$name; done"
    )


def connect_as(daemon, uid, groups=(), gid=None):
    """The kernel records the effective credentials at connect()."""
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
    (cgroups.folder / name / "cgroup.procs").write_text(str(pid))


class Resident(Client):
    """A connection that another process has made, from inside a cgroup. It stays until ended."""

    def __init__(self, daemon, cgroups, name, uid=BOB, come_of_age=True):
        self.socket = socket.socket(socket.AF_UNIX)
        self.pending = bytearray()
        daemon.clients.append(self)

        def connect():
            move(cgroups, name, 0)
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            if come_of_age:
                time.sleep(0.01)
                with Client(daemon.socket) as first:
                    first.call(PING)
            self.socket.connect(str(daemon.socket))

        self.process = subprocess.Popen(["sleep", "infinity"], preexec_fn=connect)
        cgroups.processes.append(self.process)
        self.socket.settimeout(PATIENCE)


def pmuctl_as(daemon, uid, *arguments, status=0, cgroup=None, environment=()):
    """By its descriptor, since that user may not reach the build folder."""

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
            timeout=PATIENCE,
        )
    assert done.returncode == status, done.stderr
    return done


def seen(client, **parameters):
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
