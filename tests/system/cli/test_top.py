"""pmuctl top, in tmux: on a scripted daemon for exact figures, and then on the real one."""

import json
import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest

from support.harness import PMUCTL, pmuctl, wait_for
from support.mock_daemon import reading
from support.processes import children
from support.sampling import EVERY_FAULT, SampledProcess, configure, write_profile
from support.terminal import columns

THREE = [
    reading("/a.slice/low", faults=20, switches=600),
    reading("/a.slice/high", faults=6000, switches=2),
    reading("/b.slice/deep/mid", faults=400, switches=40),
]


def start(terminal, *options, **settings):
    """Under a shell that outlives it, and notes its status and the terminal's modes."""
    # A scripted daemon speaks only when told to, and must not be found late.
    command = shlex.join([str(PMUCTL), "top", "-i", "1h", *map(str, options)])
    script = f"ulimit -c 0; stty -g >before; {command}; s=$?; stty -g >after; echo ended $s; cat"
    terminal.start("sh", "-c", script, **settings)


def show(terminal, mock_daemon, readings, *options, **settings):
    mock_daemon.interval(*readings)
    start(terminal, *options, **settings)
    return terminal.shows("rates over", "q quit")


def process_of(terminal):
    (pid,) = children(int(terminal.tmux_variable("#{pane_pid}")))
    return pid


def rows(text):
    lines = text.splitlines()
    first = next((i for i, line in enumerate(lines) if re.match("CGROUP|DEVICE", line)), 99)
    return [line for line in lines[first + 1 : -3] if line]


def lists(terminal, *names):
    def leaves(text):
        return [re.match(r"[│├└─ ]*(\S*)", row)[1].split("/")[-1] for row in rows(text)]

    return terminal.until(lambda text: leaves(text) == list(names))


def figures(text, name, count=2):
    return next((row.split()[-count:] for row in rows(text) if name in row), None)


def quits(terminal):
    """A sanitizer's report would make the status non-zero."""
    terminal.press("q")
    terminal.shows("ended 0")


def test_rates_are_listed_highest_first_and_keys_change_the_order(terminal, mock_daemon):
    text = show(terminal, mock_daemon, THREE)
    assert figures(text, "high") == ["3.00k", "1"] and "3 cgroups of profile p" in text
    lists(terminal, "high", "mid", "low")
    terminal.press("Right")
    assert "switches▼" in lists(terminal, "low", "mid", "high")
    terminal.press("r")
    assert "switches▲" in lists(terminal, "high", "mid", "low")
    terminal.press("r", "Left", "Left")
    assert "CGROUP▲" in lists(terminal, "high", "low", "mid")
    terminal.press("?")
    assert "▼ more" not in terminal.shows("estimated", "is a gap")
    terminal.press("q")
    quits(terminal)


def test_every_state_shows_in_the_text_and_unknown_values_sort_last(terminal, mock_daemon):
    expected = {
        "counted": "5",
        "estimated": "~5",
        "partial": ">5",
        "notScheduled": "notScheduled",
        "unsupported": "unsupported",
        "implausible": "implausible",
        "saturated": "saturated",
        "paused": "paused",
    }
    counter = {"value": 10, "enabledNs": 8, "runningNs": 2, "reason": "the cause"}
    given = [
        reading(f"/{state}", metrics={"m": 0.5 if state[0] in "ce" else None}, e=counter | more)
        for state in expected
        for more in [{"state": state}]
    ]
    text = show(terminal, mock_daemon, given, NO_COLOR="1")
    assert {state: figures(text, f"/{state}")[0] for state in expected} == expected
    assert figures(text, "/counted")[1] == "0.500"
    assert figures(text, "/estimated")[1] == "~0.500" and figures(text, "/paused")[1] == "-"

    terminal.press("r", "Down")
    terminal.shows("e▲", "e: estimated (ran 25%)")
    terminal.press("End")
    terminal.shows("e: unsupported: the cause")


@pytest.mark.parametrize("value, coloured", [("", True), ("1", False)])
def test_no_color_is_obeyed(terminal, mock_daemon, value, coloured):
    show(terminal, mock_daemon, THREE, NO_COLOR=value)
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-7]m", terminal.text("-e"))) == coloured


def test_a_tree_invents_no_figures_for_parents_and_folds(terminal, mock_daemon):
    sibling = reading("/a.slice-x", faults=2, switches=0)
    show(terminal, mock_daemon, [*THREE, sibling])
    terminal.press("t")
    text = lists(terminal, "a.slice", "high", "low", "mid", "a.slice-x")
    assert rows(text)[0] == "/a.slice" and rows(text)[2].startswith("└─low")
    terminal.press("-")
    assert "/a.slice +2" in lists(terminal, "a.slice", "mid", "a.slice-x")
    terminal.press("+")
    mock_daemon.interval(*THREE, reading("/", faults=9000, switches=0))
    text = lists(terminal, "", "a.slice", "high", "low", "mid")
    assert [row.split("  ")[0] for row in rows(text)][2:] == [
        "│ ├─high",
        "│ └─low",
        "└─b.slice/deep/mid",
    ]
    quits(terminal)


def test_the_filter_takes_words_globs_and_exceptions(terminal, mock_daemon):
    show(terminal, mock_daemon, [*THREE, reading("/数据库", faults=0, switches=0)])
    for typed, names in [
        ("A.SLICE", ["high", "low"]),
        ("slice !low", ["high", "mid"]),
        ("b*m?d", ["mid"]),
        ("数据x库\x7f\x7f", ["数据库"]),
        ("qp", []),
    ]:
        terminal.type(f"/\x15{typed}\r")
        lists(terminal, *(names or ["Nothing"]))
    terminal.press("Escape")
    lists(terminal, "high", "mid", "low", "数据库")
    quits(terminal)


def test_the_history_has_the_shape_of_the_values_and_a_gap_where_there_is_none(
    terminal, mock_daemon
):
    for value in [0, 1, 300, {"state": "notScheduled", "value": 0}, 600]:
        mock_daemon.interval(reading("/a", e=value))
    start(terminal)
    terminal.shows(" ▁▂▅·█ ")


def test_pause_holds_the_figures_still_while_keys_work(terminal, mock_daemon):
    show(terminal, mock_daemon, THREE)
    terminal.press("p")
    terminal.shows("PAUSED")
    mock_daemon.interval(reading("/new", faults=2, switches=2))
    mock_daemon.hang_up()
    wait_for(lambda: len(mock_daemon.calls) == 2)
    terminal.press("Right")
    assert figures(lists(terminal, "low", "mid", "high"), "low") == ["10", "300"]
    terminal.press("p")
    terminal.until(lambda text: "PAUSED" not in text)
    mock_daemon.interval(*THREE)
    terminal.until(lambda text: re.search("█·+█", text))


def test_the_selection_follows_its_cgroup(terminal, mock_daemon):
    show(terminal, mock_daemon, THREE)
    terminal.press("Down")
    terminal.shows("\n/b.slice/deep/mid\n")
    mock_daemon.interval(*THREE[:2], reading("/b.slice/deep/mid", faults=0, switches=0))
    assert "\n/b.slice/deep/mid\n" in lists(terminal, "high", "low", "mid")


def test_a_removed_cgroup_is_marked_once_and_yields_to_its_successor(terminal, mock_daemon):
    gone = [reading(name, e=2) | {"gone": True} for name in ("/ended", "/again")]
    text = show(terminal, mock_daemon, [reading("/again", e=8), *gone])
    assert "/ended (gone)" in text and figures(text, "/again", 1) == ["4"]
    mock_daemon.interval(reading("/again", other=8))
    assert "other▼" in lists(terminal, "again")
    quits(terminal)


def test_profiles_and_devices_have_tabs_and_sort_starts_on_its_own(terminal, mock_daemon):
    reads = {"value": 128, "scale": 0.5, "unit": "MiB"}
    devices = [reading("mlx4_0/1", packets=8), reading("imc_0", reads=reads)]
    clock = reading("/c", "q", clock={"value": 10**9, "unit": "ns"})
    text = show(terminal, mock_daemon, [*devices, clock, *THREE], "--sort", "CLOCK")
    assert " p [q] p/devices" in text and figures(text, "/c", 1) == ["50.0%"]
    terminal.press("Tab")
    text = terminal.shows("2 devices", "MiB/s▼", "mlx4_0/1")
    assert figures(text, "imc_0", 1) == ["32"]
    terminal.press("Enter")
    terminal.shows("reads MiB/s", "counted")
    assert len(mock_daemon.calls) == 1
    terminal.press("q", "Tab")
    lists(terminal, "high", "mid", "low")
    quits(terminal)


def test_columns_that_do_not_fit_come_into_view(terminal, mock_daemon):
    wide = reading("/a", **{f"event{i}": 2 * i for i in range(30)})
    assert "more ›" in show(terminal, mock_daemon, [wide])
    terminal.press(*["Right"] * 40)
    text = terminal.shows("event29▼", "‹")
    assert figures(text, "/a") == ["28", "29"] and "›" not in text


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_any_name_stays_text_and_in_its_column(terminal, mock_daemon, locale):
    names = ["/plain", "/数据库", "/" + "数" * 60, "/cafe\u0301", "/a\x1b]2;owned\a\n", "/%s%n"]
    text = show(terminal, mock_daemon, [reading(name, e=14) for name in names], LC_ALL=locale)
    assert len(rows(text)) == len(names) and len({columns(row) for row in rows(text)}) == 1
    assert all(row.endswith(" 7") for row in rows(text))
    assert "/a%1B]2;owned%07%0A" in text and "/%s%n" in text
    assert terminal.tmux_variable("#{pane_title}") != "owned"
    assert (text.isascii() and "/%E6%95%B0" in text) if locale == "C" else "/数据库" in text
    quits(terminal)


def test_it_fills_any_size_whatever_the_environment_says(terminal, mock_daemon):
    many = [reading(f"/c{i}", e=2 * i) for i in range(1000)]
    mock_daemon.interval(*many[:400], incomplete=True)
    assert "1,000 cgroups" in show(terminal, mock_daemon, many[400:], LINES="24", COLUMNS="80")
    terminal.press("End")
    for width, height in [(150, 50), (1, 1), (24, 8), (80, 24)]:
        terminal.resize(width, height)
        if height > 1:
            terminal.until(lambda t: len(rows(t)) == height - 6 and rows(t)[-1].startswith("/c0 "))
    quits(terminal)


def test_figures_are_withdrawn_when_the_daemon_falls_silent_in_mid_reply(terminal, mock_daemon):
    mock_daemon.interval(*THREE)
    start(terminal, "-i", "50ms")
    mock_daemon.stream.put(b'{"parameters":')
    text = terminal.shows("NO DATA", "has not answered", "no answer from pmud")
    assert figures(text, "high") == ["?", "?"]
    quits(terminal)


def test_enter_shows_functions_levels_and_mispredictions(terminal, mock_daemon):
    head = {"samples": 40, "events": 400, "lost": 0, "notes": ["a note"]}
    level = {"operation": "load", "level": "L3", "samples": 3, "events": 100, "meanLatency": 71}
    edge = {"from": {"symbol": "parse", "symbolOffset": 28}, "mispredictedEvents": 9}
    for method, members in {
        "Stacks": {"symbols": [{"symbol": "hot\x1b[2J", "samples": 30, "events": 300}]},
        "Memory": {"levels": [level, level | {"level": "RAM", "events": 400}]},
        "Branches": {"mispredictions": [edge], "branches": {"mispredictedEvents": 10}},
    }.items():
        mock_daemon.replies[method] = {"parameters": head | members}
    show(terminal, mock_daemon, THREE)
    terminal.press("Enter")
    text = terminal.shows("parse+0x1c", "q back")
    for line in [r"75\.0%.* hot%1B\[2J", r"20\.0%.* 71\.0 +load +L3", r"90\.0%.* parse\+0x1c"]:
        assert re.search(line, text), text
    assert mock_daemon.calls[-1]["parameters"]["sinceMs"] == 60000
    terminal.press("4", "w")
    terminal.shows("[4 Memory]", "a note", "5min")
    assert mock_daemon.calls[-1]["parameters"]["sinceMs"] == 300000
    terminal.press("q")
    quits(terminal)


def test_the_functions_of_a_clock_are_shown_with_their_time(terminal, mock_daemon):
    sums = {"samples": 3, "events": 30_000_000}
    members = {"sources": [sums | {"unit": "ns"}], "symbols": [sums | {"symbol": "hot"}]}
    for method in "Stacks", "Memory", "Branches":
        mock_daemon.replies[method] = {"parameters": sums | members}
    show(terminal, mock_daemon, THREE)
    terminal.press("Enter")
    terminal.shows("TIME", "30.0 ms  hot")
    terminal.press("q")
    quits(terminal)


def test_one_sample_is_not_a_plural(mock_daemon):
    one = {"samples": 1, "events": 1, "share": 1}
    scope = one | {"operation": "load", "event": "e"}
    members = one | {"name": "/a", "scope": scope, "locked": one, "sources": [scope]}
    mock_daemon.replies["Memory"] = {"parameters": members}
    text = pmuctl("report", "memory", "/a", "--socket", mock_daemon.socket).stdout
    assert text.count("1 sample") == 4 and "1 samples" not in text and "1 events" not in text


def test_a_report_that_never_comes_does_not_stop_the_screen(terminal, mock_daemon):
    show(terminal, mock_daemon, THREE)
    terminal.press("Enter")
    terminal.shows("Waiting for the report")
    mock_daemon.interval(reading("/a.slice/high", faults=2468))
    terminal.shows("1.23k")
    terminal.press("q")
    quits(terminal)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "ABRT", "RTMIN"])
def test_a_signal_ends_it_with_the_terminal_as_it_was(terminal, mock_daemon, name):
    number = getattr(signal, f"SIG{name}")
    modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
    show(terminal, mock_daemon, THREE)
    assert terminal.tmux_variable(modes) == "1 0 1"
    os.kill(process_of(terminal), number)
    terminal.shows(f"ended {128 + number}")
    assert terminal.tmux_variable(modes) == "0 1 0"
    assert (terminal.directory / "after").read_text() == (terminal.directory / "before").read_text()


def test_it_can_be_suspended_and_brought_back(terminal, mock_daemon):
    mock_daemon.interval(*THREE)
    terminal.start("bash", "--norc")
    terminal.type(f"{PMUCTL} top -i 1h\r")
    terminal.shows("rates over")
    terminal.press("C-z")
    assert "rates over" not in terminal.shows("Stopped")
    terminal.type("fg\r")
    terminal.shows("rates over")
    terminal.press("Right")
    lists(terminal, "low", "mid", "high")


def test_it_ends_with_its_terminal_even_if_hangups_are_ignored(terminal, mock_daemon):
    mock_daemon.interval(*THREE)
    terminal.start("sh", "-c", f"trap '' HUP; {PMUCTL} top -i 1h; echo $? >status")
    terminal.shows("rates over")
    terminal.tmux("kill-server")
    wait_for(lambda: Path(terminal.directory, "status").exists())


def test_errors_at_the_start_are_left_on_the_ordinary_screen(terminal, mock_daemon):
    start(terminal, "--socket", terminal.directory / "absent")
    terminal.shows("pmud is not running", "ended 1")
    mock_daemon.interval(*THREE)
    start(terminal, "--sort", "fualts")
    terminal.shows("did you mean 'faults'?", "ended 2")


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_terminal_without_a_cursor_gets_a_plain_table(terminal, mock_daemon, name):
    mock_daemon.replies["Watch"] = {"parameters": {"timeNs": 1, "elapsedNs": 1, "readings": THREE}}
    start(terminal, TERM=name)
    terminal.shows("$TERM", "/a.slice/high", "ended 0")


def test_without_a_terminal_it_prints_sorted_tables_and_ends(mock_daemon):
    waiting = {"state": "notScheduled", "reason": "the cause"}
    mock_daemon.interval(*THREE, reading("/z z", faults=0, switches=waiting))
    text = pmuctl("top", "--socket", mock_daemon.socket, "--sort", "switches").stdout
    assert text.splitlines()[1:] == [
        "faults      switches  CGROUP",
        "    10           300  /a.slice/low",
        "   200            20  /b.slice/deep/mid",
        " 3.00k             1  /a.slice/high",
        "     0  notScheduled  /z z",
        "switches: notScheduled: the cause",
    ]


@pytest.mark.parametrize("verb", [["top"], ["watch", "-n", "1"]])
def test_a_value_in_an_unknown_state_is_not_shown(mock_daemon, verb):
    mock_daemon.interval(reading("/a", metrics={"m": 777}, e={"state": "guessed", "value": 1554}))
    text = pmuctl(*verb, "--socket", mock_daemon.socket).stdout
    assert "unsupported" in text and "does not know" in text
    assert "777" not in text and "554" not in text


def test_a_plain_table_has_every_column(mock_daemon):
    mock_daemon.interval(reading("/a", **{f"e{i}": 2 * i for i in range(40)}))
    text = pmuctl("top", "--socket", mock_daemon.socket).stdout
    assert text.splitlines()[2].split() == [*map(str, range(40)), "/a"]


def test_an_rdma_counters_rate_is_over_its_own_time(mock_daemon):
    """It has no runningNs. The interval is two seconds."""
    port = reading("mlx4_0/1", packets={"value": 100, "enabledNs": 4 * 10**9})
    cgroup = reading("/a", faults={"value": 100, "enabledNs": 10**8, "runningNs": 10**8})
    mock_daemon.interval(cgroup, port)
    lines = [
        line.split() for line in pmuctl("top", "--socket", mock_daemon.socket).stdout.splitlines()
    ]
    assert ["25", "mlx4_0/1"] in lines and ["50", "/a"] in lines


def test_json_is_a_line_for_each_interval(daemon, cgroups):
    daemon.write("p", cgroups.root, "cs")
    text = daemon.start().pmuctl("top", "--json", "-i", "10ms", "-n", "2").stdout
    assert [json.loads(line)["readings"][0]["cgroup"] for line in text.splitlines()] == [
        cgroups.root
    ] * 2


def test_a_real_workload_rises_to_the_top_and_a_restart_is_outlived(daemon, cgroups, terminal):
    cgroups.make("a-idle", "busy")
    daemon.write("p", cgroups.path("*"), "cpu-clock")
    start(terminal, "--socket", daemon.start().socket, "-i", "50ms")
    lists(terminal, "a-idle", "busy")
    cgroups.start("busy", "compute", 60000)
    assert figures(lists(terminal, "busy", "a-idle"), "a-idle", 1) == ["0.0%"]

    daemon.process.kill()
    daemon.process.wait()
    assert figures(terminal.shows("NO DATA", "not running"), "busy", 1) == ["?"]
    daemon.start()
    terminal.until(lambda text: "NO DATA" not in text and re.search("busy.*%", text))
    quits(terminal)


def test_enter_names_a_real_function_and_says_what_is_not_sampled(daemon, cgroups, terminal):
    # As a glob, the first name would take in the second.
    name, other = "w[1]* 'x", "w1 'x"
    cgroups.make(name, other)
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), f"[Count]\nEvents=page-faults\n{EVERY_FAULT}")
    daemon.start()
    SampledProcess(cgroups, name).do("fault", 300)
    SampledProcess(cgroups, other).do("fault", 5000)
    start(terminal, "--socket", daemon.socket, "-i", "50ms", "--sort", "name")
    terminal.shows("2 cgroups")
    terminal.press("End", "Enter")
    text = terminal.shows("touch_pages", "PEBS", "[Branches]")
    assert 300 <= int(re.search(r"(\d+) +touch_pages", text.replace(",", ""))[1]) < 400
    terminal.press("q")
    quits(terminal)
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()


def test_withdrawn_access_ends_it_and_is_not_shown_as_an_outage(terminal, mock_daemon):
    mock_daemon.interval()
    start(terminal, size=(120, 24))
    terminal.shows("No counted cgroup matches yet")
    mock_daemon.stream.put(b'{"error":"org.varlink.service.PermissionDenied","parameters":{}}\0')
    terminal.shows("your access has changed", "ended 1")


def test_functions_of_memory_samples_say_that_they_are_the_loads(terminal, mock_daemon):
    scope = dict(operation="load", event="ibs_op", samples=30, minLatency=50, missesOnly=True)
    row = {"samples": 30, "events": 300, "meanLatency": 71}
    mock_daemon.replies["*"] = {
        "error": "io.pmud.reports.NotSampled",
        "parameters": {"reason": "no"},
    }
    mock_daemon.replies["Memory"] = {
        "parameters": {"samples": 40, "events": 400, "scope": scope}
        | {"symbols": [row | {"symbol": "hot"}], "levels": [row | {"level": "L3"}]}
    }
    show(terminal, mock_daemon, THREE)
    terminal.press("Enter", "3")
    text = terminal.shows("by loads", "took at least 50 cycles: 30 samples", "MISS LATENCY")
    assert re.search(r"75\.0%.* hot", text), text


def test_y_says_why_the_selected_cgroup_is_slow(terminal, mock_daemon):
    times = {"cpu-clock": 10**9, "run-delay": 3 * 10**9}
    slow = reading("/a.slice/high", **{k: {"value": ns, "unit": "ns"} for k, ns in times.items()})
    slow["waits"] = [{"cause": "quota", "ns": 3 * 10**9}]
    now = time.time_ns()
    interval = {"fromNs": now - 4 * 10**9, "timeNs": now, "elapsedNs": 4 * 10**9}
    mock_daemon.replies["Query"] = {"parameters": {"intervals": [interval | {"readings": [slow]}]}}
    mock_daemon.replies["*"] = {"error": "io.pmud.reports.NotSampled", "parameters": {}}
    assert re.search(r"50\.0% +150\.0%", show(terminal, mock_daemon, [slow]))
    terminal.press("y")
    text = terminal.shows("[6 Why]", "1. Its tasks were throttled for 3.00 s", "75% of its busy")
    assert "The key 3 shows its functions" in text and "pmuctl" not in text
    terminal.press("q")
    quits(terminal)


def test_no_advice_needs_the_command_line(terminal, mock_daemon):
    reason = "it is not sampled; see 'pmuctl status', or sample it now with --for"
    mock_daemon.replies["*"] = {
        "error": "io.pmud.reports.NotSampled",
        "parameters": {"reason": reason},
    }
    held = {"state": "paused", "reason": "another tool has them; 'pmuctl status' names it"}
    texts = [show(terminal, mock_daemon, [reading("/a", cycles=held)])]
    terminal.press("Enter")
    texts += [terminal.until(lambda text: text.count("it is not sampled") == 3)]
    terminal.press("?")
    texts += [terminal.shows("p, Space")]
    assert all("another tool has the" in text for text in texts)
    assert not re.search(r"pmuctl | --[a-z]|\[ \]", "".join(texts))
