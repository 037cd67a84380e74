"""The options and the main fixtures of the system tests. docs/testing.md has the layout."""

import os
import subprocess
import zlib

import pytest

# The fixtures of these modules are there for every test.
pytest_plugins = [
    "support.harness",
    "support.built",
    "support.exporter",
    "support.exports",
    "support.dsos",
    "support.mock_counting_pmu",
    "support.mock_daemon",
    "support.released",
    "support.sampling",
    "support.terminal",
]

pytest.register_assert_rewrite(*pytest_plugins, "support.mock_systemd")

from support.harness import CGroups, Daemon, socket_directory, unavailable  # noqa: E402
from support.mock_systemd import MockSystemd  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="run one case of each test")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def keep_only(config, items, chosen):
    config.hook.pytest_deselected(items=[test for test in items if test not in chosen])
    items[:] = [test for test in items if test in chosen]


def pytest_collection_modifyitems(config, items):
    """With --one-case, a hash picks the case, so that every back end and format is still used."""
    if not config.getoption("--slow"):
        keep_only(config, items, {test for test in items if not test.get_closest_marker("slow")})
    if config.getoption("--one-case"):
        ranked = sorted(items, key=lambda test: zlib.crc32(test.nodeid.encode()))
        one_of_each = {(test.parent, test.originalname): test for test in ranked}
        keep_only(config, items, set(one_of_each.values()))


def pytest_configure(config):
    config.addinivalue_line("markers", "slow_consumer: drives Chromium, BOLT or clang")
    config.addinivalue_line("markers", "slow: takes many seconds, so only ./dev slow runs it")


@pytest.fixture(scope="session")
def hierarchy():
    """Where cgroup v2 is mounted. A test that names it is skipped without root."""
    if os.geteuid() != 0:
        pytest.skip("making cgroups and opening perf events needs root")
    command = "findmnt --noheadings --first-only --types cgroup2 --output TARGET".split()
    mount = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    if not mount or not os.access(mount, os.W_OK):
        unavailable("no writable cgroup v2 hierarchy is mounted")
    return mount


@pytest.fixture
def cgroups(hierarchy):
    made = CGroups(hierarchy, f"pmud-test-{os.getpid()}.slice")
    yield made
    made.close()


@pytest.fixture
def backend():
    """The back end that the daemon is told to use. The mark backends() overrides it."""
    return None


@pytest.fixture
def daemon(cgroups, backend):
    """A daemon that is not yet started. The teardown checks for leaks and for a clean exit."""
    with socket_directory() as directory:
        made = Daemon(directory, backend)
        cgroups.before_work = made.catch_up
        yield made
        made.close()


@pytest.fixture
def manager(daemon):
    """Starts and ends the daemon as systemd would, with a descriptor store."""
    made = MockSystemd(daemon)
    yield made
    made.close()
