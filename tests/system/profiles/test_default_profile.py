"""The installed default profile, on the cgroup trees that runtimes and schedulers make."""

import shutil

from support.harness import SOURCE, both_backends

ID = "0123456789abcdef" * 4
POD = "pod00000000_1111_4222_8333_444444444444"
USER = "user.slice/user-1000.slice/user@1000.service"
KIND = f"system.slice/docker-{ID}.scope"
SLURM = "system.slice/slurmstepd.scope"

COUNTED = [
    "system.slice/web.service",
    "system.slice/containerd.service",
    f"machine.slice/libpod-{ID}.scope",
    f"kubepods.slice/kubepods-{POD}.slice/crio-{ID}.scope",
    # Rootless.
    USER,
    f"{USER}/user.slice/libpod-{ID}.scope",
    f"{USER}/user.slice/user-libpod_pod_{ID}.slice/libpod-{ID}.scope",
    f"{USER}/user.slice/docker-{ID}.scope",
    f"{USER}/user.slice/nerdctl-{ID}.scope",
    # Quadlet.
    f"system.slice/web.service/libpod-payload-{ID}",
    f"{USER}/app.slice/web.service/libpod-payload-{ID}",
    # The cgroupfs driver.
    f"system.slice/containerd.service/kubepods-burstable-{POD}.slice:cri-containerd:{ID}",
    f"libpod_parent/libpod-{ID}",
    f"libpod_parent/{ID}/libpod-{ID}",
    f"docker/{ID}",
    f"kubepods/burstable/{POD}/{ID}",
    f"kubepods/{POD}/{ID}",
    "lxc.payload.web",
    # Amazon ECS.
    f"ecs/{ID[:32]}/{ID}",
    f"ecstasks.slice/ecstasks-{ID[:32]}.slice/docker-{ID}.scope",
    # kind: a node is a container, with either driver inside.
    KIND,
    f"{KIND}/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-{POD}.slice"
    f"/cri-containerd-{ID}.scope",
    f"{KIND}/kubelet/kubepods/besteffort/{POD}/{ID}",
    # Slurm.
    SLURM,
    f"{SLURM}/job_42",
    f"{SLURM}/s8FXM671P7DM00",
    "system.slice/node1_slurmstepd.scope",
    "system.slice/node1_slurmstepd.scope/job_43",
]
NOT_COUNTED = [
    "system.slice/web.service/fake.service",
    "plain/b.service",
    f"{USER}/user.slice/libpod-conmon-{ID}.scope",
    f"{USER}/user.slice/libpod-{ID}.scope/container",
    "libpod_parent/conmon",
    f"{KIND}/system.slice/kubelet.service",
    f"{SLURM}/system",
    f"{SLURM}/job_42/step_0",
]


@both_backends
def test_the_default_profile_counts_every_service_container_and_job_and_nothing_else(
    daemon, cgroups, hierarchy
):
    shutil.copy(SOURCE / "systemd/profiles.d/default.conf", daemon.profiles)
    for path in COUNTED + NOT_COUNTED:
        (cgroups.directory / path).mkdir(parents=True, exist_ok=True)

    # In a cgroup namespace, the test's own directory is the root of the hierarchy.
    enter = f'echo $$ >{cgroups.directory}/cgroup.procs; exec unshare --cgroup --mount "$@"'
    remount = f'umount {hierarchy}; mount -t cgroup2 none {hierarchy}; exec "$@"'
    daemon.start(wrapper=["sh", "-ec", enter, "sh", "sh", "-ec", remount, "sh"])
    assert sorted(reading["cgroup"][1:] for reading in daemon.read()) == sorted(COUNTED)
