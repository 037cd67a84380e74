"""Services and programs as Debian and their compilers build them, under load in a cgroup."""

import contextlib
import subprocess

from support.harness import SOURCE, socket_directory, tool, wait_for_exit

# Each with a program that it needs.
STOCK_PROGRAMS = {
    "nginx": "wrk",
    "redis": "redis-benchmark",
    "postgres": "pgbench",
    "python": "python3",
    "go": "go",
    "rust": "rustc",
    "c++": "g++",
    "node": "node",
}


@contextlib.contextmanager
def stock_program(name, cgroup_directory):
    """Gives load(seconds), which keeps the program busy for that long. Its files last as long."""
    tool(STOCK_PROGRAMS[name])
    with socket_directory() as directory:
        command = [SOURCE / "tests/programs/stock/run", name, directory, cgroup_directory]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as runner:

            def load(seconds):
                print(seconds, file=runner.stdin, flush=True)
                assert runner.stdout.readline() == "\n", (directory / "log").read_text()

            assert runner.stdout.readline() == "\n", f"{name} does not start"
            yield load
            runner.stdin.close()
            assert wait_for_exit(runner) == 0
