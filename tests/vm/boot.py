"""Builds the guests, and boots one with the scenarios that it is to run."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from records import read_console

HERE = Path(__file__).parent
SECONDS_TO_BOOT = 1800


@dataclass
class Scenario:
    # DIRECTORY/NAME, with :BACKEND where it has one.
    name: str
    script: Path
    # Of the guest's time.
    seconds: int
    # The files in $INPUTS, by name: a text, or a Path to copy.
    inputs: dict = field(default_factory=dict)

    def install(self, directory):
        stem = self.name.partition(":")[0]
        for name, content in {"": self.script, **self.inputs}.items():
            path = directory / (f"{stem}.inputs/{name}" if name else f"{stem}.sh")
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content)
            elif content.is_dir():
                shutil.copytree(content, path, dirs_exist_ok=True)
            else:
                shutil.copyfile(content, path)


def build(builder, machine):
    """Runs one of that machine's builders. Returns whether that worked."""
    command = [HERE / builder, machine.out, machine.cache]
    return subprocess.run(command).returncode == 0


def write_initramfs(file, machine, scenarios):
    for archive in machine.archives():
        with open(archive, "rb") as part:
            shutil.copyfileobj(part, file)
    file.flush()

    with tempfile.TemporaryDirectory() as root:
        directory = Path(root, "opt/vm")
        for scenario in scenarios:
            scenario.install(directory)
        (directory / "scenarios").write_text("".join(f"{s.name} {s.seconds}\n" for s in scenarios))
        pack = "find opt | cpio --quiet --create --format=newc --owner=0:0"
        subprocess.run(pack, shell=True, cwd=root, stdout=file, check=True)


def boot(machine, title, scenarios):
    """The outcome of each scenario, by name. QEMU's own exit status says nothing about them."""
    console = machine.out / f"{title}.log"
    with open(console, "w") as log, tempfile.NamedTemporaryFile(dir=machine.out) as initramfs:
        write_initramfs(initramfs, machine, scenarios)
        timeout_s = SECONDS_TO_BOOT + sum(scenario.seconds for scenario in scenarios)
        try:
            subprocess.run(
                machine.command(initramfs.name),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                timeout=timeout_s,
            )
        except subprocess.TimeoutExpired:
            print(f"\nthe guest was killed after {timeout_s} s", file=log)
    return read_console(console, [scenario.name for scenario in scenarios])
