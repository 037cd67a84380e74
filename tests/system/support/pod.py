"""Runs the containers of deploy/daemonset.yaml under runc, as a kubelet and containerd would.

Namespaces, mounts, users and capabilities all come from the manifest. A field that would change
them, and that is not known here, fails the test.
"""

import json
import os
import re
import subprocess
from pathlib import Path

from support.harness import HANG_TIMEOUT_S, SOURCE, run, tool, unavailable, wait_for, write_tree

KNOWN_OF_POD = {
    *("containers", "volumes", "hostPID", "securityContext", "nodeSelector", "tolerations"),
    *("automountServiceAccountToken", "enableServiceLinks"),
}
KNOWN_OF_CONTAINER = {
    *("name", "image", "command", "env", "securityContext", "volumeMounts"),
    *("ports", "resources", "readinessProbe"),
}
KNOWN_OF_CONTEXT = {
    *("runAsUser", "runAsGroup", "runAsNonRoot", "capabilities", "allowPrivilegeEscalation"),
    *("readOnlyRootFilesystem", "seccompProfile", "appArmorProfile", "seLinuxOptions"),
}
MASKED = ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
# The kernel's default before Linux 5.16, and some runtimes' still.
MEMLOCK = 64 * 1024
# Where ./dev slow unpacks runc, and the seccomp profile of Podman and CRI-O.
RUNTIME = Path(os.environ.get("RUNTIME_ROOT", SOURCE / "build/runtime"))


def manifest():
    """{(kind, name): object}"""
    try:
        import yaml
    except ImportError:
        unavailable("python3-yaml is not installed")
    documents = yaml.safe_load_all((SOURCE / "deploy/daemonset.yaml").read_text())
    return {(found["kind"], found["metadata"]["name"]): found for found in documents}


def runtime_file(path):
    if not (RUNTIME / path).exists():
        unavailable(f"{RUNTIME / path} is missing; ./dev slow fetches it")
    return RUNTIME / path


def default_seccomp(capabilities, like_containerd):
    """Debian's profile for Podman. Unlike containerd's, it wants SYS_ADMIN for pmud's two calls."""
    profile = json.loads(runtime_file("usr/share/containers/seccomp.json").read_text())
    allowed = [
        {"names": rule["names"], "action": rule["action"], "args": rule["args"] or []}
        for rule in profile["syscalls"]
        if rule["action"] == "SCMP_ACT_ALLOW"
        and set(rule["includes"].get("caps", [])) <= set(capabilities)
        and not set(rule["excludes"].get("caps", [])) & set(capabilities)
    ]
    for capability, call in ("CAP_BPF", "bpf"), ("CAP_PERFMON", "perf_event_open"):
        if like_containerd and capability in capabilities:
            allowed.append({"names": [call], "action": "SCMP_ACT_ALLOW"})
    return {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": allowed}


def publish(directory, files):
    """Writes a ConfigMap's or a Secret's volume, and switches to it, as the kubelet does."""
    directory.mkdir(exist_ok=True)
    version = f"..version.{len(list(directory.glob('..version.*')))}"
    (directory / version).mkdir()
    write_tree(directory / version, files)
    (directory / "..data_tmp").symlink_to(version)
    (directory / "..data_tmp").rename(directory / "..data")
    for name in files:
        if not (directory / name).is_symlink():
            (directory / name).symlink_to(f"..data/{name}")


def bind(source, destination, read_only):
    options = ["rbind", "rprivate", "ro" if read_only else "rw"]
    return {"destination": destination, "type": "bind", "source": str(source), "options": options}


def in_network_of(process, *command):
    return ["nsenter", f"--net=/proc/{process.pid}/ns/net", *command]


class Node:
    """A directory for the node's files, a cgroup for its containers, and two networks.

    runc sees that cgroup as the whole hierarchy, so it changes no other.
    """

    def __init__(self, directory, cgroups, image):
        self.directory = directory
        self.cgroups = cgroups
        self.image = image
        self.objects = manifest()
        self.pod = self.objects["DaemonSet", "pmud"]["spec"]["template"]["spec"]
        self.like_containerd = True
        self.running = {}
        self.serial = 0
        self.host_path("/sys/fs/cgroup").mkdir(parents=True)
        self.pod_network, self.other_network = self.new_network(), self.new_network()

    def host_path(self, path):
        return self.directory / "host" / path.lstrip("/")

    def volume_path(self, name):
        return self.directory / f"volume-{name}"

    def new_network(self):
        process = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        self.cgroups.processes.append(process)
        wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "sleep\n")
        return process

    def connect_networks(self):
        """Returns the pod's address."""
        pair = f"link add pod type veth peer name other netns {self.other_network.pid}"
        run(*in_network_of(self.pod_network, "ip", *pair.split()))
        for host, name, network in (1, "pod", self.pod_network), (2, "other", self.other_network):
            commands = f"address add 192.0.2.{host}/24 dev {name}\nlink set {name} up\n"
            run(*in_network_of(network, "ip", "-batch", "-"), input=commands)
        return "192.0.2.1"

    def runc(self, *arguments):
        hierarchy = self.host_path("/sys/fs/cgroup")
        script = (
            f"mount --bind {self.cgroups.directory.parent} {hierarchy};"
            f'mount --bind {hierarchy}{self.cgroups.root} /sys/fs/cgroup; exec "$@"'
        )
        runc = [runtime_file("usr/sbin/runc"), "--root", self.directory / "runc", *arguments]
        return [tool("unshare"), "--mount", "sh", "-ec", script, "sh", *runc]

    def run_container(self, name, cgroup, config, **options):
        """The cgroup is relative to the node's. Returns runc's process."""
        self.serial += 1
        bundle = self.directory / f"bundle-{self.serial}"
        config["ociVersion"] = "1.0.2"
        config["process"]["cwd"] = "/"
        config["linux"] |= {
            "cgroupsPath": f"/{cgroup}",
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
        }
        config["mounts"] = [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
            {"destination": "/sys/fs/cgroup", "type": "cgroup", "options": ["ro"]},
            *config.get("mounts", []),
        ]
        write_tree(bundle, {"config.json": json.dumps(config)})
        with open(self.directory / f"{name}.log", "w") as log:
            command = self.runc("run", "--no-new-keyring", "--bundle", bundle, name)
            self.running[name] = subprocess.Popen(command, stderr=log, text=True, **options)
        return self.running[name]

    def log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def container(self, name):
        return next(found for found in self.pod["containers"] if found["name"] == name)

    def source_of(self, name):
        (volume,) = (found for found in self.pod["volumes"] if found["name"] == name)
        if "hostPath" in volume:
            path = self.host_path(volume["hostPath"]["path"])
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                path.mkdir(parents=True, exist_ok=True)
            return path

        path = self.volume_path(name)
        if "emptyDir" in volume:
            path.mkdir(exist_ok=True)
            path.chmod(0o777)
        elif "configMap" in volume and not path.exists():
            publish(path, self.objects["ConfigMap", volume["configMap"]["name"]]["data"])
        return path

    def start(self, name):
        """Starts one of the pod's containers, in a new cgroup."""
        container = self.container(name)
        context = self.pod["securityContext"] | container["securityContext"]
        assert self.pod.keys() <= KNOWN_OF_POD and container.keys() <= KNOWN_OF_CONTAINER
        assert context.keys() <= KNOWN_OF_CONTEXT and context["capabilities"]["drop"] == ["ALL"]
        assert context["seccompProfile"] == {"type": "RuntimeDefault"}

        capabilities = [f"CAP_{added}" for added in context["capabilities"].get("add", [])]
        private = ["mount", "ipc", "uts", "cgroup"] + ([] if self.pod.get("hostPID") else ["pid"])
        network = {"type": "network", "path": f"/proc/{self.pod_network.pid}/ns/net"}
        containerfile = (SOURCE / "deploy/Containerfile").read_text()
        environment = re.findall(r"^ENV (.*)", containerfile, re.M)
        environment += [f"{item['name']}={item['value']}" for item in container.get("env", [])]
        config = {
            "root": {"path": str(self.image), "readonly": context["readOnlyRootFilesystem"]},
            "process": {
                "args": container["command"],
                "env": environment,
                "user": {"uid": context["runAsUser"], "gid": context["runAsGroup"]},
                "capabilities": dict.fromkeys(["bounding", "permitted", "effective"], capabilities),
                "noNewPrivileges": not context["allowPrivilegeEscalation"],
                "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": MEMLOCK, "hard": MEMLOCK}],
            },
            "mounts": [
                bind(self.source_of(mount["name"]), mount["mountPath"], mount.get("readOnly"))
                for mount in container["volumeMounts"]
            ],
            "linux": {
                "namespaces": [network, *({"type": kind} for kind in private)],
                "seccomp": default_seccomp(capabilities, self.like_containerd),
            },
        }
        cgroup = f"pod/{name}-{self.serial}"
        return self.run_container(name, cgroup, config, stdin=subprocess.DEVNULL)

    def execute(self, name, *command):
        """As kubectl exec."""
        return subprocess.run(
            self.runc("exec", name, *command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=HANG_TIMEOUT_S,
        )

    def kill(self, name, signal="KILL"):
        """Returns the exit status, once runc has removed the container."""
        process = self.running.pop(name)
        if process.poll() is None:
            subprocess.run(self.runc("kill", name, signal))
        return process.wait(HANG_TIMEOUT_S)

    def close(self):
        for name in list(self.running):
            self.kill(name)
            print(self.log(name))
