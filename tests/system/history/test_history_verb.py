"""pmuctl history, diff counters and top --at, on a scripted history for exact figures."""

import csv
import json
import random
import re

import pytest

from support.harness import PMUCTL, pmuctl
from support.mock_daemon import reading
from support.mock_history import IN_UTC, S, START, interval, serve_history, span

ESTIMATE = {"value": 700, "state": "estimated"}
PARTIAL = {"value": 350, "state": "partial", "reason": "CPU 1 is missing"}
UNKNOWN = {"value": None, "state": "notScheduled", "reason": "no counter"}
UNSUPPORTED = {"value": None, "state": "unsupported", "reason": "there is no PMU"}
# Intervals 4 and 5 are a gap.
FAULTS = {0: 0, 1: 10, 2: 350, 3: 700, 6: ESTIMATE, 7: PARTIAL, 8: UNKNOWN, 9: 0}


@pytest.fixture
def ask(mock_daemon):
    def run(*words, status=0, **variables):
        environment = {**IN_UTC, **variables}
        return pmuctl("--socket", mock_daemon.socket, *words, status=status, env=environment)

    return run


@pytest.fixture
def varied(mock_daemon):
    def of(i, faults):
        clock = {"value": i * S, "unit": "ns"}
        return reading("/a", metrics={"ipc": 1.5}, faults=faults, clock=clock, cycles=UNSUPPORTED)

    intervals = [interval(i, of(i, faults)) for i, faults in FAULTS.items()]
    serve_history(mock_daemon, intervals)
    return json.loads(json.dumps(intervals))


def chart_of(text, name):
    """The line of a series and the one below it, from its chart on, with one character a column."""
    lines = text.splitlines()
    heading = next(line for line in lines if "PEAK" in line)
    row = next(i for i, line in enumerate(lines) if line.startswith(f"  {name}"))
    return [line[heading.index("PEAK") + 6 :: 4] for line in lines[row : row + 2]]


def test_a_chart_shows_zeros_gaps_and_doubt_apart(ask, varied):
    text = ask("history").stdout
    assert chart_of(text, "faults") == ["▁▂▅█··█▅?▁", "      ~>"]
    assert re.search(r"faults/s +>30\.1 +70 ", text) and re.search(r"clock +45\.0% +90\.0%", text)
    assert re.search(r"cycles/s +unsupported", text) and "cycles: there is no PMU" in text
    assert "2024-03-09 14:00:00 to 14:01:40, in steps of 10s" in text
    assert "Nothing was recorded from 2024-03-09 14:00:40 to 14:01:00." in text
    heading = next(line for line in text.splitlines() if "PEAK" in line)
    assert heading.index("14:01:00") - heading.index("14:00:00") == 6 * 4


def test_a_mean_that_lacks_some_intervals_is_an_estimate(ask, mock_daemon):
    faults = [100, UNKNOWN, 100]
    serve_history(mock_daemon, [interval(i, reading("/a", faults=n)) for i, n in enumerate(faults)])
    assert re.search(r"faults/s +~10 +10 ", ask("history").stdout)


def test_without_utf_8_it_is_ascii(ask, varied):
    text = ask("history", LC_ALL="C").stdout
    assert text.isascii() and chart_of(text, "faults")[0] == "_.=#  #=?_"


@pytest.mark.parametrize("columns", [20, 40, 60])
def test_no_line_is_wider_than_the_terminal(ask, varied, columns):
    text = ask("history", COLUMNS=str(columns)).stdout
    assert max(map(len, text.splitlines())) <= columns and "█" in text


def test_of_many_cgroups_the_busiest_are_shown(ask, mock_daemon):
    readings = [reading(f"/s/{n}\x1b[2J", faults=10 * n, cs=3000 - 10 * n) for n in range(300)]
    serve_history(mock_daemon, [interval(i, *readings) for i in range(3)])
    text = ask("history").stdout
    assert "faults/s, profile p: the busiest 20 of 300" in text and "\x1b" not in text
    assert re.findall(r"/s/(\d+)", text) == [str(n) for n in range(299, 279, -1)]
    assert re.findall(r"/s/(\d+)", ask("history", "-e", "cs", "--limit", "2").stdout) == ["0", "1"]
    assert "did you mean 'faults'" in ask("history", "-e", "fault", status=2).stderr


def test_json_has_the_intervals_and_csv_a_row_for_each_value(ask, varied):
    assert json.loads(ask("history", "--json").stdout)["intervals"] == varied
    rows = list(csv.DictReader(ask("history", "--csv", "-e", "faults").stdout.splitlines()))
    assert [
        (row["time"][11:], row["seconds"], row["value"], row["state"]) for row in rows[3:7]
    ] == [
        ("14:00:40.000+00:00", "10", "700", "counted"),
        ("14:01:10.000+00:00", "10", "700", "estimated"),
        ("14:01:20.000+00:00", "10", "350", "partial"),
        ("14:01:30.000+00:00", "10", "", "notScheduled"),
    ]


def test_watch_prints_one_heading_and_each_intervals_rows(ask, mock_daemon):
    for faults in 3, 4:
        mock_daemon.interval(reading("/a", metrics={"ipc": None}, faults=faults))
    rows = csv.DictReader(ask("watch", "--csv", "--count", "2").stdout.splitlines())
    assert [(row["seconds"], row["value"]) for row in rows] == [
        ("2", v) for v in ("3", "", "4", "")
    ]


def test_a_name_stays_text_in_csv(ask, mock_daemon):
    mock_daemon.set_readings(reading('/a,"b"\nc', profile="=1+1", faults=2**62 + 1))
    (row,) = csv.DictReader(ask("read", "--csv").stdout.splitlines())
    assert (row["cgroup"], row["profile"]) == ('/a,"b"%0Ac', "%3D1+1")
    assert int(row["value"]) == 2**62 + 1


@pytest.mark.parametrize(
    "line, status, cause",
    [
        ("history --until 2024-03-08", 1, "no longer kept.*begins at 2024-03-09 14:00:00"),
        ("top --at 2024-03-08", 1, "no longer kept"),
        (f"diff counters --before @1..@2 --after {span(0, 3)}", 1, "--before: .*no longer kept"),
        (f"history --since @{START + 41} --until @{START + 59}", 0, "nothing was recorded from"),
        (f"top --at @{START + 45}", 1, "nearest is at .* 14:00:39 or .* 14:01:00"),
        ("history /unknown", 0, "matches '/unknown'"),
        ("history --since 1h --until 2h", 2, "reversed"),
        ("history --since 2999-01-01", 2, "in the future"),
        ("diff stacks / --before 1h..2h --after 1h..", 2, "--before: '1h..2h' is reversed"),
        ("diff stacks / --after 1h..", 2, "say what to compare"),
        ("diff counter", 2, "did you mean 'counters'"),
        ("history --csv --json", 2, "either --csv or --json"),
        ("history --input /etc/passwd", 1, "not a file that 'pmuctl export history' wrote"),
    ],
)
def test_what_cannot_be_answered_gets_one_clear_line(ask, varied, line, status, cause):
    done = ask(*line.split(), status=status)
    assert re.fullmatch(f"pmuctl: .*{cause}.*\n", done.stderr) and done.stdout == ""


def test_a_local_time_that_came_twice_is_refused(ask):
    said = ask("history", "--since", "2024-10-27 02:30", status=2, TZ="CET-1CEST,M3.5.0,M10.5.0/3")
    assert "ambiguous" in said.stderr and "+02:00" in said.stderr


def test_counters_are_judged_by_their_own_variation(ask, mock_daemon):
    """From interval 20 on, /big faults a fifth more, /small doubles and /new exists."""
    draw = random.Random(1).gauss

    def readings(later):
        yield reading("/small", faults=round(draw(1000, 20)) * (1 + later))
        yield reading("/big", faults=round(draw(10**6, 10**4) * (1 + later / 5)))
        yield from (reading(f"/noisy{n}", faults=round(draw(5000, 1000))) for n in range(50))
        yield from [reading("/new", faults=100)] * later

    serve_history(mock_daemon, [interval(i, *readings(i >= 20)) for i in range(26)])
    words = "diff", "counters", "--before", span(0, 20), "--after"
    diff = json.loads(ask("--json", *words, span(20, 26)).stdout)
    assert [(row["cgroup"], row["before"], row["after"]) for row in diff["counters"]] == [
        ("/big", pytest.approx(10**5, rel=0.02), pytest.approx(120000, rel=0.02)),
        ("/small", pytest.approx(100, rel=0.03), pytest.approx(200, rel=0.03)),
        ("/new", None, 10),
    ]
    assert diff["unchanged"] == 50
    assert re.search(r"\+(19|2[01])% .* faults/s +p +/big", ask(*words, span(20, 26)).stdout)
    brief = json.loads(ask("--json", *words, span(20, 22)).stdout)
    assert "/big" in [row["cgroup"] for row in brief["unsure"]] and len(brief["counters"]) == 1


def test_a_burst_and_sides_that_overlap_do_not_pass_for_no_change(ask, mock_daemon):
    serve_history(
        mock_daemon, [interval(i, reading("/a", faults=(i == 7) * 50000)) for i in range(10)]
    )
    text = ask("diff", "counters", "--before", span(0, 5), "--after", span(3, 10)).stdout
    assert re.search(r"Cannot be judged.*\n.*\n +0 +714 +faults/s", text) and "Nothing" not in text
    assert "have 20s in common" in text


def test_top_prints_the_intervals_from_a_time_on(ask, varied):
    words = "top", "--at", f"@{START + 35}", "--count", "2"
    assert list(map(json.loads, ask("--json", *words).stdout.splitlines())) == varied[3:5]
    assert "2024-03-09 14:00:40  rates over 10.0 s" in ask(*words).stdout


def test_keys_step_through_time_and_over_a_gap(terminal, mock_daemon, varied):
    mock_daemon.replies["*"] = {"parameters": {"samples": 0}}
    terminal.start(PMUCTL, "top", "--at", "2024-03-09 14:00:25", TZ="UTC")
    terminal.shows("PAST  2024-03-09 14:00:30", " 35 ")
    terminal.type("]")
    terminal.shows("14:00:40", " 70 ")
    terminal.type("]")
    terminal.shows("14:01:10", "~70", "▁▂▅█··█")
    terminal.type("[")
    terminal.shows("14:00:40")
    terminal.type("}")
    terminal.shows("14:01:40")
    terminal.type("]")
    terminal.shows("nothing later is kept")
    terminal.type("(\r")
    terminal.shows("14:00:10", "Hottest functions: 0 samples")
    asked = [call["parameters"] for call in mock_daemon.calls if "Stacks" in call["method"]][-1]
    assert (asked["fromNs"], asked["toNs"]) == ((START - 50) * S, (START + 10) * S)
