"""Runs the scenarios that the selected tests need, with one boot for all that share a machine.

NAME.sh runs in the guest and makes records (see guest/library.sh). test_NAME.py, beside it, gets
them from the fixture `records`. Its tests run once for each machine and back end, which are
fixtures too. The module may define:

MACHINES         from machine.py. The default is the arm64 guest with one CPU.
BACKENDS         to run the scenario once with each. In counting/ (not x86's), the default is both.
SCRIPT           the scenario's file, if it is not NAME.sh.
SECONDS          after which the scenario is ended.
inputs(machine)  files for the scenario's $INPUTS: by name, a text or a Path to copy.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from boot import HERE, Scenario, boot, build
from ci_scenarios import CI_SCENARIOS
from machine import KERNELS, MODELS, ONE_CPU

BACKENDS = ("kernel", "shared")
MILLION = 1_000_000
SECONDS = 300


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: too long under emulation for every change")
    config.addinivalue_line(
        "markers", "only(*names): for where back ends, models or kernels rightly differ"
    )


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("only")
    only = set(marker.args if marker else ())
    assert only <= {*BACKENDS, *MODELS, *KERNELS}, f"unknown name in only{marker.args}"

    def is_wanted(name, of_its_kind):
        return name in only or only.isdisjoint(of_its_kind)

    def parametrize(fixture, values, **options):
        if fixture not in metafunc.fixturenames:
            metafunc.fixturenames.append(fixture)
        metafunc.parametrize(fixture, values, **options)

    machines = getattr(metafunc.module, "MACHINES", [ONE_CPU])
    parametrize(
        "machine",
        [m for m in machines if is_wanted(m.model, MODELS) and is_wanted(m.kernel, KERNELS)],
        ids=lambda machine: machine.name,
    )
    in_counting = metafunc.definition.path.parent == HERE / "counting"
    if backends := getattr(metafunc.module, "BACKENDS", BACKENDS if in_counting else ()):
        parametrize("backend", [name for name in backends if is_wanted(name, BACKENDS)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in items:
        if is_skipped(test):
            continue
        if scenario_of(test) not in CI_SCENARIOS.get(machine_of(test).name, ()):
            test.add_marker("slow")


def is_skipped(test):
    return test.get_closest_marker("skip") is not None


def machine_of(test):
    return test.callspec.params["machine"]


def backend_of(test):
    return test.callspec.params.get("backend")


def scenario_of(test):
    name = f"{test.path.parent.relative_to(HERE)}/{test.path.stem.removeprefix('test_')}"
    return f"{name}:{backend_of(test)}" if backend_of(test) else name


def plan_boots(tests):
    """The scenarios of each boot, by its machine and title."""
    boots = {}
    for test in tests:
        machine, name, module = machine_of(test), scenario_of(test), test.module
        title = machine.name
        # This machine has so many scenarios that they are split over boots that run in parallel.
        if machine == ONE_CPU:
            title += f"-{backend_of(test) or 'lifecycle'}"
        scenarios = boots.setdefault((machine, title), {})
        if name not in scenarios:
            script = getattr(module, "SCRIPT", f"{test.path.stem.removeprefix('test_')}.sh")
            scenarios[name] = Scenario(
                name,
                script=test.path.with_name(script),
                seconds=getattr(module, "SECONDS", SECONDS),
                inputs=module.inputs(machine) if hasattr(module, "inputs") else {},
            )
    return {key: [boots[key][name] for name in sorted(boots[key])] for key in boots}


@pytest.fixture(scope="session")
def outcomes(request):
    """By machine and scenario."""
    tests = [test for test in request.session.items if not is_skipped(test)]
    with request.config.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
        builders = {name: machine_of(t) for t in tests for name in machine_of(t).builders()}
        for name, machine in builders.items():
            if not build(name, machine):
                pytest.exit(f"{name} has failed", returncode=1)

    # The longest boots go first, so that the others fit in after them.
    plan = sorted(plan_boots(tests).items(), key=lambda item: -len(item[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        boots = [(key[0], pool.submit(boot, *key, scenarios)) for key, scenarios in plan]
        return {
            (machine, name): outcome
            for machine, running in boots
            for name, outcome in running.result().items()
        }


@pytest.fixture
def records(request, outcomes):
    scenario = scenario_of(request.node)
    outcome = outcomes[machine_of(request.node), scenario]
    print(*outcome.other_lines, sep="\n")
    if outcome.status != 0:
        end = "did not finish" if outcome.status is None else f"exited with {outcome.status}"
        pytest.fail(f"{scenario} {end}; see {outcome.console}", pytrace=False)
    if warnings := outcome["kernel-warnings"].out:
        pytest.fail(f"the kernel complained; see {outcome.console}:\n{warnings}", pytrace=False)
    if backend := backend_of(request.node):
        # pmud falls back to the kernel back end, which would pass most tests in the other's name.
        for profile in outcome["last-status"].json()["profiles"]:
            if profile["state"] != "masked" and "backend" in profile:
                assert profile["backend"] == backend, profile["backendReason"]
    return outcome


@pytest.fixture
def expect(record_property):
    """Demands a counter's value, and notes its error for --verbose."""

    def check(counter, millions, percent):
        assert counter.get("value") is not None, counter
        error = 100 * (counter["value"] / (millions * MILLION) - 1)
        record_property("error", error)
        assert abs(error) <= percent, f"{error:+.4f}% from {millions} million: {counter}"

    return check


def print_errors(reporter):
    for report in reporter.stats.get("passed", []):
        if errors := [value for name, value in report.user_properties if name == "error"]:
            reporter.write_line(f"{max(errors, key=abs):+9.4f}%  {report.nodeid}")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_sessionfinish(session, exitstatus):
    yield
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    passed, failed, errors, skipped = (
        len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    # An interrupted run, or one that selects no test, has failed too.
    failed = max(failed + errors, int(exitstatus != 0))
    if session.config.option.verbose >= 0:
        print_errors(reporter)
    reporter.write_line(f"{passed} passed, {failed} failed, {skipped} skipped")
