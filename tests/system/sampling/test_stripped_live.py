"""The names that stripped files still hold outlast the files, in the symbol cache."""

import lzma
import os
import subprocess

import pytest

from support.dsos import FIXED, run_and_delete
from support.elf import mini_debuginfo_of, strip_with_debugdata
from support.harness import run, wait_for_exit
from support.sampling import events_in, wait_for_readers

pytestmark = pytest.mark.usefixtures("drop_samples")

GO = """\
package main

import "syscall"

//go:noinline
func touch(memory []byte, step int) {
    for i := 0; i < len(memory); i += step {
        memory[i] = 1
    }
}

func main() {
    step := syscall.Getpagesize()
    memory, _ := syscall.Mmap(-1, 0, 100*step, syscall.PROT_WRITE,
        syscall.MAP_PRIVATE|syscall.MAP_ANON)
    syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE)
    touch(memory, step)
}
"""


def test_a_stripped_go_program_keeps_its_names_once_deleted(daemon, cgroups, fault_report):
    program = daemon.directory / "program"
    program.with_suffix(".go").write_text(GO)
    environment = {**os.environ, "GOCACHE": str(daemon.directory / "cache"), "CGO_ENABLED": "0"}
    run("go", "build", "-ldflags=-s -w", "program.go", cwd=daemon.directory, env=environment)
    daemon.start()
    script = f"echo $$ >{cgroups.directory}/a/cgroup.procs && exec {program}"
    cgroups.processes.append(subprocess.Popen(["sh", "-c", script]))
    assert wait_for_exit(cgroups.processes[-1]) == 0
    wait_for_readers(daemon)
    program.unlink()
    assert events_in(fault_report(), "main.touch") == 100


def test_a_program_with_gnu_debugdata_keeps_its_names_once_deleted(daemon, cgroups, fault_report):
    content = lzma.compress(mini_debuginfo_of(FIXED, daemon.directory, "touch_pages"))
    program = strip_with_debugdata(FIXED, content, daemon.directory / "program")
    daemon.start()
    run_and_delete(daemon, cgroups, "a", program)
    assert events_in(fault_report()) == 100
