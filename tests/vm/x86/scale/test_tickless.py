"""The installation as it comes, with its samples and its history, beside a busy nohz_full CPU."""

from machine import x86

N_CPUS = 64
MACHINES = x86("icx", kernels=["6.12"], systemd=True, cpus=N_CPUS, arguments="nohz_full=63")


def test_the_default_profile_adds_no_interrupt(records):
    def interrupts(label):
        return sum(int(line.split()[N_CPUS]) for line in records[label].text().splitlines())

    bare, counted = (
        interrupts(f"{x}-after") - interrupts(f"{x}-before") for x in ("without", "with")
    )
    print("interrupts", bare, counted)
    # Sampling there would add 24.
    assert counted <= bare + 3


def test_the_status_says_that_it_is_not_sampled(records):
    assert "nohz_full CPUs is not sampled" in records["status"].text()
