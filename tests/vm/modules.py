"""Modules for an x86 guest, which has none of its own, from the package of its kernel."""

import re
import subprocess
import tempfile
from pathlib import Path


def kernel_modules(machine, names):
    """Inputs for a scenario, whose names sort in the order that is given."""
    kernel = (machine.cache / f"vmlinux-{machine.kernel}").read_bytes()
    release = re.search(rb"Linux version (\S+)", kernel)[1].decode()
    directory = machine.out / f"modules-{release}-{names[-1]}"
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=machine.out) as scratch:
            script = 'apt-get -qq download "linux-image-$0" && mkdir root &&'
            script += ' dpkg-deb --fsys-tarfile ./*.deb | tar -x -C root --wildcards "$@"'
            patterns = [f"*/{name}.ko" for name in names]
            subprocess.run(["sh", "-c", script, release, *patterns], cwd=scratch, check=True)
            Path(scratch, "root").rename(directory)
    return {f"{i:02}.ko": next(directory.rglob(f"{name}.ko")) for i, name in enumerate(names)}
