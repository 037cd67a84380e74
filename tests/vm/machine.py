"""The emulated machines that a test module can ask for, and how QEMU runs each."""

import os
from dataclasses import dataclass
from pathlib import Path

KERNEL_ARGUMENTS = "quiet loglevel=1 panic=-1"

# With no modules in the guest, udev has nothing to do but take time.
START_SYSTEMD = (
    "rdinit=/lib/systemd/systemd systemd.unit=scenarios.service systemd.show_status=no "
    "systemd.crash_reboot systemd.mask=systemd-udevd.service "
    "systemd.mask=systemd-udev-trigger.service"
)

# An instruction takes 2 ns of the guest's time, which is two cycles, and idling takes none of the
# host's. What the guest sees is then the same on a busy host as on an idle one.
INSTRUCTION_CLOCK = {"-icount": "shift=1,sleep=off"}


class Machine:
    """What all have in common. A subclass names its architecture, for build-ARCHITECTURE."""

    systemd = True

    @property
    def out(self):
        return Path(os.environ["PMUD_VM"], self.architecture)

    @property
    def cache(self):
        return Path(os.environ["PMUD_VM"], "cache", self.architecture)

    def builders(self):
        """The scripts that make its parts."""
        return [f"build-{self.architecture}"]

    def archives(self):
        """The parts of the initramfs, each unpacked on top of the last."""
        root = "systemd.cpio" if self.systemd else "busybox.cpio"
        return [self.cache / root, self.out / "pmud.cpio"]

    def command(self, initramfs):
        options = {
            "-accel": "tcg",
            "-m": "1024",
            "-nic": "none",
            "-display": "none",
            "-serial": "stdio",
            "-initrd": initramfs,
            **self.options(),
        }
        words = [word for option in options.items() for word in option]
        return [self.emulator(), "-nodefaults", "-no-reboot", *words]


@dataclass(frozen=True)
class Arm64(Machine):
    """QEMU's own Cortex-A57, whose PMU counts instructions and cycles."""

    name: str
    cpus: int = 1
    arguments: str = ""
    # Without this the PMU opens an event for instructions, and counts none.
    counts_instructions: bool = True

    architecture = "arm64"
    model = "cortex-a57"
    kernel = "6.1"

    def emulator(self):
        return "qemu-system-aarch64"

    def options(self):
        return {
            **(INSTRUCTION_CLOCK if self.counts_instructions else {}),
            "-machine": "virt",
            "-cpu": self.model,
            "-smp": str(self.cpus),
            # A PCI device whose third BAR is plain memory, for devices/adapters.sh.
            "-object": "memory-backend-ram,id=bar,size=1M,share=on",
            "-device": "ivshmem-plain,memdev=bar,addr=1",
            "-kernel": self.cache / "kernel",
            "-append": f"console=ttyAMA0 {KERNEL_ARGUMENTS} {START_SYSTEMD} {self.arguments}",
        }


ONE_CPU = Arm64("one-cpu")
TWO_CPUS = Arm64("two-cpus", cpus=2)
CGROUP_V1 = Arm64("cgroup-v1", arguments="systemd.unified_cgroup_hierarchy=0")
MISCOUNTING_PMU = Arm64("miscounting-pmu", counts_instructions=False)

# The model in qemu/ chooses its PMU by these, as Linux does its driver.
INTEL_CPU = "vendor=GenuineIntel,family=6"
AMD_CPU = "vendor=AuthenticAMD,family=25"
PROCESSORS = {
    "core2": f"{INTEL_CPU},model=15,stepping=11",
    "skx": f"{INTEL_CPU},model=85,stepping=4",
    "icx": f"{INTEL_CPU},model=106,stepping=6",
    "spr": f"{INTEL_CPU},model=143,stepping=8",
    "adl": f"{INTEL_CPU},model=151,stepping=2",
    "zen3": f"{AMD_CPU},model=1,stepping=1",
    "zen4": f"{AMD_CPU},model=17,stepping=1",
}
MODELS = tuple(PROCESSORS)
KERNELS = ("6.1", "6.12")

# Linux skips parts of its drivers under a hypervisor, and without RDRAND spins for a second to
# gather entropy. The host's libraries may want SSE4.
X86_FEATURES = "level=32,-hypervisor,-svm,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdtscp,+rdrand"

# These save time, and keep the kernel from taking a busy host for a fault of the guest's.
X86_ARGUMENTS = (
    "console=ttyS0 mitigations=off cryptomgr.notests no_timer_check tsc=reliable nosoftlockup "
    "rcupdate.rcu_cpu_stall_suppress=1"
)


@dataclass(frozen=True)
class X86(Machine):
    """A processor with the PMU model of qemu/. Alder Lake's odd CPUs are its E-cores."""

    model: str
    kernel: str
    systemd: bool = False
    cpus: int = 2
    arguments: str = ""

    architecture = "x86"

    @property
    def name(self):
        words = [self.model, self.kernel, *self.arguments.split()]
        words += ["systemd"] if self.systemd else []
        words += [f"{self.cpus}cpu"] if self.cpus != X86.cpus else []
        return "-".join(words)

    @property
    def is_amd(self):
        return PROCESSORS[self.model].startswith(AMD_CPU)

    def emulator(self):
        return os.environ.get("PMUD_QEMU", self.cache / "qemu/qemu-system-x86_64")

    def command(self, initramfs):
        return [*super().command(initramfs), "-L", "/usr/share/seabios", "-L", "/usr/share/qemu"]

    def options(self):
        # Skylake has SMT, with which Linux allows for the errata of sibling threads.
        threads = 2 if self.model == "skx" and self.cpus % 2 == 0 else 1
        init = START_SYSTEMD if self.systemd else "rdinit=/opt/vm/init"
        return {
            **INSTRUCTION_CLOCK,
            "-cpu": f"qemu64,{PROCESSORS[self.model]},{X86_FEATURES}",
            "-smp": f"{self.cpus},threads={threads}",
            "-kernel": self.cache / f"vmlinux-{self.kernel}",
            "-append": f"{X86_ARGUMENTS} {KERNEL_ARGUMENTS} {init} {self.arguments}",
        }


@dataclass(frozen=True)
class X86WithDisk(X86):
    """It boots twice, with one empty ext4 disk, so a scenario can cut the power and go on."""

    systemd: bool = True
    cpus: int = 1

    @property
    def name(self):
        return f"{super().name}-disk"

    def emulator(self):
        """The build with the PMU model has no disk controller."""
        return "qemu-system-x86_64"

    def options(self):
        # By the instruction clock, a wait for the host's I/O would run out systemd's timeouts.
        options = {k: v for k, v in super().options().items() if k not in INSTRUCTION_CLOCK}
        return {**options, "-drive": f"file={self.out}/disk,format=raw,if=virtio"}

    def command(self, initramfs):
        script = 'rm -f "$0" && /sbin/mke2fs -q -t ext4 "$0" 64M && "$@" && "$@"'
        return ["sh", "-c", script, self.out / "disk", *super().command(initramfs)]


@dataclass(frozen=True)
class X86WithEngines(X86):
    """It has Debian's Podman and Docker, and no PMU: they would take long on the model."""

    systemd: bool = True
    cpus: int = 1
    # The guest lacks AppArmor's tools, without which Docker starts no container where it is on.
    arguments: str = "apparmor=0"

    @property
    def name(self):
        return "engines"

    def emulator(self):
        return "qemu-system-x86_64"

    def builders(self):
        return [*super().builders(), "build-engines"]

    def archives(self):
        root, pmud = super().archives()
        return [root, self.cache / "engines.cpio", pmud]

    def options(self):
        options = {k: v for k, v in super().options().items() if k not in INSTRUCTION_CLOCK}
        return {**options, "-m": "2048", "-kernel": self.cache / "engines-vmlinuz"}


def x86(*models, kernels=KERNELS, **options):
    """Each of those models, or all, on each of those kernels. The options are X86's."""
    return [X86(model, kernel, **options) for model in models or MODELS for kernel in kernels]
