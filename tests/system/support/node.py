"""The files and cgroups that the kubelet, Docker and Podman leave on a node.

The kubelet's follow its source: BuildPodLogsDirectory(), logSymlink() in legacy.go, and for the
cgroups ToSystemd() and ToCgroupfs(). The engines' are tried for real in tests/vm.
"""

import json
import secrets
import uuid
from dataclasses import dataclass

from support.tenants import in_mount_namespace

SECRET = "correct-horse-battery-staple"


@dataclass
class Pod:
    namespace: str
    name: str
    uid: str
    # Relative to the test's cgroup.
    cgroup: str


@dataclass
class Container:
    id: str
    cgroup: str


class Node:
    """Under the wrapper, the daemon alone finds these files at their real paths."""

    def __init__(self, daemon, cgroups):
        self.cgroups = cgroups
        self.log, self.lib = daemon.directory / "var-log", daemon.directory / "var-lib"
        self.log.mkdir()
        self.lib.mkdir()
        self.wrapper = in_mount_namespace(
            f"mount --bind {self.log} /var/log; mount --bind {self.lib} /var/lib"
        )
        self.podman_file = self.lib / "containers/storage/overlay-containers/containers.json"
        self.podman_entries = []

    def pod(self, namespace, name, qos="burstable", driver="systemd", static=False, named=True):
        uid = secrets.token_hex(16) if static else str(uuid.uuid4())
        parts = ["kubepods", *([] if qos == "guaranteed" else [qos]), f"pod{uid}"]
        if driver == "systemd":
            parts = [part.replace("-", "_") for part in parts]
            parts = ["-".join(parts[: i + 1]) + ".slice" for i in range(len(parts))]
        pod = Pod(namespace, name, uid, "/".join(parts))
        self.cgroups.make(pod.cgroup)
        if named:
            self.name_pod(pod)
        return pod

    def name_pod(self, pod):
        (self.log / f"pods/{pod.namespace}_{pod.name}_{pod.uid}").mkdir(parents=True)

    def container(self, form, pod=None, name=None):
        """form is the cgroup's name, with {} for the ID. A pod's sandbox has no name."""
        identifier = secrets.token_hex(32)
        parent = f"{pod.cgroup}/" if pod else ""
        made = Container(identifier, parent + form.format(identifier))
        self.cgroups.make(made.cgroup)
        if name:
            self.name_in_pod(made, pod, name)
        return made

    def name_in_pod(self, container, pod, name):
        entry = f"{pod.name}_{pod.namespace}_{name}-{container.id}"[:251] + ".log"
        (self.log / "containers").mkdir(exist_ok=True)
        (self.log / "containers" / entry).symlink_to(
            f"/var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}/{name}/0.log"
        )

    def docker_file(self, container):
        path = self.lib / f"docker/containers/{container.id}/config.v2.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def name_in_docker(self, container, name, image="nginx:1.25"):
        config = {
            "ID": container.id,
            "State": {"Running": True, "Name": "not this"},
            "Config": {"Env": [f"PASSWORD={SECRET}"], "Image": image, "Labels": {"Name": SECRET}},
            "Image": "sha256:" + "0" * 64,
            "Name": f"/{name}",
        }
        replace(self.docker_file(container), json.dumps(config))

    def name_in_podman(self, container, name, image="docker.io/library/redis:7"):
        metadata = json.dumps({"image-name": image, "name": name})
        self.podman_entries.append(
            {"id": container.id, "names": [name], "image": "0" * 64, "metadata": metadata}
        )
        self.podman_file.parent.mkdir(parents=True, exist_ok=True)
        replace(self.podman_file, json.dumps(self.podman_entries))


def replace(path, text):
    """As both engines write a file."""
    path.with_name(".new").write_text(text)
    path.with_name(".new").rename(path)


def names_of(row):
    """Of a reading, or of anything else that has those members."""
    return tuple(row.get(key) for key in ("namespace", "pod", "container"))
