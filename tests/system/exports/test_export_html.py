"""export html, in Chromium."""

import re

import pytest
from pytest import approx

from support.browser import Browser
from support.deploy import clock_recording, deploy_recordings
from support.exports import (
    HOSTILE,
    PID,
    copy_hardware_recording,
    export,
    hostile_recording,
    known_recording,
    slow_consumer,
)
from support.harness import pmuctl_json
from support.memory_samples import ZEN_3, ibs_recording, sapphire_rapids_store, with_contention
from support.perfdata import LOST_SAMPLES, Event, Recording

ESCAPE, ENTER, DOWN, RIGHT = "\ue00c", "\ue007", "\ue015", "\ue014"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []


@pytest.fixture
def known(collatz, tmp_path):
    return export("html", known_recording(collatz, hostname="box").write(tmp_path / "known.data"))


def shares(page):
    """How much of the graph's width each frame has."""
    pairs = "[...document.querySelectorAll('.frame')].map((e) => [e.textContent, e.offsetWidth])"
    widths = dict(page.evaluate(pairs))
    return approx({name: width / widths["all"] for name, width in widths.items()}, abs=0.005)


def test_the_page_names_no_other_file(known):
    text = known.read_text()
    assert not re.search(r"https?:|\bsrc=|@import|url\(", text)
    assert re.findall(r'href="([^#].*?)"', text) == ["data:,"]


def test_no_name_can_end_the_pages_data(collatz, tmp_path):
    text = export("html", hostile_recording(collatz, tmp_path)).read_text()
    assert text.count("</script>") == 2 and "<b>" not in text and "<!--" not in text


@slow_consumer
def test_frames_are_as_wide_as_their_periods_and_a_click_zooms(browser, known):
    page = browser.open(known)
    above = {"all": 1, "collatz": 1, "main": 1}
    whole = {**above, "run_rounds": 0.85, "count_steps": 0.8, "touch_pages": 0.15}
    assert shares(page) == whole

    page.find(".frame", "run_rounds").click()
    assert shares(page) == {**above, "run_rounds": 1, "count_steps": 8 / 8.5}
    assert (
        "85.0% of cpu-clock · 8.5 µs · 7 samples · 5.0% in itself"
        in page.find("#frame-details").text
    )
    page.find("#reset").click()
    assert shares(page) == whole


@slow_consumer
def test_the_keyboard_moves_and_zooms(browser, known):
    page = browser.open(known)
    page.find(".frame", "all").send_keys(DOWN, DOWN, DOWN, RIGHT, ENTER)
    assert page.texts(".frame") == ["all", "collatz", "main", "touch_pages"]
    page.driver.switch_to.active_element.send_keys(ESCAPE, "/", "rounds")
    assert len(page.texts(".frame")) == 6 and page.texts(".match") == ["run_rounds"]


@slow_consumer
def test_search_marks_frames_and_counts_each_stack_once(browser, known):
    page = browser.open(known)
    for text, matches, said in [
        ("TOUCH", ["touch_pages"], "15.0% matched"),
        ("/^(run|count)_/", ["run_rounds", "count_steps"], "85.0% matched"),
        ("a(b*", [], "0.0% matched"),
        ("/(/", [], "not a valid expression"),
    ]:
        page.find("#search").clear()
        page.find("#search").send_keys(text)
        assert (page.texts(".match"), page.find("#matched").text) == (matches, said)
    page.find("#functions button", "count_steps").click()
    assert page.find("#matched").text == "80.0% matched"


@slow_consumer
def test_each_event_has_a_graph_of_its_own(browser, known):
    page = browser.open(known)
    assert page.rows("#functions")[0] == ["count_steps", "collatz", "80.0%", "80.0%", "6"]
    page.find("#events button", "branches").click()
    assert shares(page) == {"all": 1, "collatz": 1, "main": 1}
    assert page.rows("#functions") == [["main", "collatz", "100.0%", "100.0%", "3"]]


@slow_consumer
def test_memory_lines_branches_and_origin_have_the_known_numbers(browser, known):
    page = browser.open(known)
    assert page.texts("#memory .scope") == ["Loads mem-loads", "Stores mem-loads"]
    assert page.rows("#memory") == [
        ["L1", "60.0%", "6", "5"],
        ["L3", "20.0%", "4", "70"],
        ["local DRAM", "20.0%", "1", "300"],
    ]
    assert page.rows("#memory > div:last-child") == [["L1", "100.0%", "3", "9"]]
    columns = ["60.0%4+", "8+", "16+", "32+", "20.0%64+", "128+", "20.0%256+"]
    assert page.texts(".histogram > div") == columns

    assert page.texts("#lines .tag") == ["looks like false sharing"]
    assert [(row[0], row[2], *row[4:7]) for row in page.rows("#lines")] == [
        ("0", f"collatz {PID}", "2", "2", "0"),
        ("8", f"second {PID + 1}", "2", "2", "3"),
    ]

    ((branch, _, *numbers),) = page.rows("#branches")
    assert re.fullmatch(r"count_steps\+0xc collatz\.c:\d+", branch)
    assert numbers == ["100.0%", "25.0%", "2"]

    assert "box" in page.texts("#origin dd")
    assert page.rows("#origin")[1] == ["mem-loads", "level 2", "14", "1.03k events"]


@slow_consumer
def test_what_is_unknown_or_lost_is_said(browser, tmp_path):
    recording = Recording(Event("cycles", "ip tid time period"))
    recording.sample(pid=PID, ip=1)
    recording.sideband(LOST_SAMPLES, recording.pack("Q", 7))
    path = recording.write(tmp_path / "in.data")
    path.write_bytes(recording.as_pipe() + b"cut")
    page = browser.open(export("html", path, status=1))
    cut, lost = page.texts("#warnings p")
    assert "cut short" in cut and "7 samples were lost" in lost
    assert "no samples of loads and stores" in page.find("#memory").text
    assert "Unknown" in page.find("#lines").text
    assert "no branch stacks" in page.find("#branches").text


@slow_consumer
def test_hostile_names_stay_text(browser, collatz, tmp_path):
    page = browser.open(export("html", hostile_recording(collatz, tmp_path)))
    assert page.evaluate("document.querySelectorAll('b, script').length") == 2
    assert page.driver.title == "<b>hostile.data – pmud"
    for name in HOSTILE.values():
        assert page.texts(".frame.program").count(name) == 1
        assert name in page.texts(".frame.command") and f"/{name}" in page.texts(".frame.cgroup")
        assert f"{name}+0xc" in page.texts("#branches code")
        assert f"{name}+0x4" in page.texts("#lines code")
    page.find("#search").send_keys("</script><b>")
    page.find(".frame.program.match").click()
    assert page.texts("#frame-details code") == ["</script><b>"]


@slow_consumer
def test_the_deepest_and_the_most_stacks_still_draw(browser, tmp_path):
    recording = Recording(Event("cycles", "ip tid time period callchain"))
    files = [0x1000 * (1 + i) for i in range(40)]
    for start in files:
        recording.mmap(PID, start, 0x1000, f"/nowhere/{start:x}")
    recording.sample(pid=PID, ip=0x1001, period=10**6, callchain=[0x1001] * 8000)
    for first in files:
        for second in files:
            chain = [0x1001] * 40 + [second + 1, first + 1]
            recording.sample(pid=PID, ip=0x1001, period=1, callchain=chain)
    page = browser.open(export("html", recording.write(tmp_path / "in.data")))
    assert "narrowest frames" in page.find("#warnings").text
    assert page.evaluate("document.querySelectorAll('.frame').length") == 8002


@slow_consumer
@pytest.mark.parametrize("width", [360, 1400])
def test_it_fits_the_window_in_light_and_dark(browser, known, width):
    pictures, backgrounds = set(), []
    for scheme in ("light", "dark"):
        page = browser.open(known, width=width, scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        pictures.add(page.driver.get_screenshot_as_png())
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        backgrounds.append(int(re.search(r"\d+", colour)[0]))
    assert len(pictures) == 2 and backgrounds[0] > 200 > 50 > backgrounds[1]


@slow_consumer
def test_real_recordings_show_the_reports_numbers(browser, tmp_path):
    recording = copy_hardware_recording("mem-coffeelake-load-store", tmp_path)
    levels = pmuctl_json("report", "memory", "--input", recording)["levels"]
    page = browser.open(export("html", recording))
    rows = page.rows("#memory") + page.rows("#memory > div:last-child")
    assert [int(row[2]) for row in rows] == [level["samples"] for level in levels]

    recording = copy_hardware_recording("branch-snb-raw-callchain", tmp_path)
    worst = pmuctl_json("report", "branches", "--input", recording)["mispredictions"]
    page = browser.open(export("html", recording))
    page.find("#branches .more").click()
    assert [int(row[4]) for row in page.rows("#branches")] == [
        e["mispredicted"] for e in worst[:50]
    ]


@slow_consumer
def test_sapphire_rapids_stores_leave_the_loads_figures_alone(browser, tmp_path):
    page = browser.open(export("html", with_contention(tmp_path / "data", sapphire_rapids_store)))
    figures = page.texts("#memory .figures p")
    assert [text for text in figures if "contended" in text] == ["57.0%contended", "0.0%contended"]
    assert page.texts("#memory h3").count("Instructions that waited longest") == 1


@slow_consumer
def test_the_page_says_what_ibs_on_zen_3_cannot_tell(browser, tmp_path):
    page = browser.open(export("html", ibs_recording(cpuid=ZEN_3).write(tmp_path / "data")))
    assert "Latency of the loads that missed L1, in cycles" in page.texts("#memory h3")
    assert "Mean cycles" not in page.texts("#memory th")
    assert "Zen 3 cannot report HITM" in page.find("#lines").text


@slow_consumer
def test_branches_of_two_events_are_not_added_up(browser, tmp_path):
    fields = "identifier ip tid time period branches"
    recording = Recording(Event("cycles", fields), Event("instructions", fields, config=1))
    for event, outcome in zip(recording.events, ["mispred", "predicted"]):
        recording.sample(event, branches=[(0x1000, 0x2000, {outcome: 1})])
    page = browser.open(export("html", recording.write(tmp_path / "data")))
    assert page.rows("#branches")[0][2:] == ["100.0%", "100.0%", "1"]


@slow_consumer
def test_a_range_of_the_timeline_has_its_own_graph_and_compares(browser, collatz, tmp_path):
    calm, busy = dict(count_steps=300, run_rounds=100), dict(count_steps=100, touch_pages=300)
    recording = clock_recording(collatz, collatz.path, (500, calm), (500, busy))
    page = browser.open(export("html", recording.write(tmp_path / "phases.data")))
    above = {"all": 1, "collatz": 1, "main": 1}
    assert page.rows("#functions")[0][:3] == ["count_steps", "collatz", "50.0%"]
    page.drag(".plot", 0.51, 1)
    assert shares(page) == {**above, "touch_pages": 0.75, "count_steps": 0.25}
    assert page.rows("#functions")[0] == ["touch_pages", "collatz", "75.0%", "75.0%"]
    page.find("#compare").click()
    assert page.texts(".frame.grew") == ["touch_pages"]
    assert set(page.texts(".frame.shrank")) == {"count_steps", "run_rounds"}
    page.find("#whole").click()
    assert shares(page) == {**above, "count_steps": 0.5, "touch_pages": 0.375, "run_rounds": 0.125}


@slow_consumer
def test_two_builds_give_a_differential_graph_that_agrees_with_diff(browser, collatz, tmp_path):
    before, after = deploy_recordings(collatz, tmp_path)
    page = browser.open(export("html", before, "--input", after))
    assert shares(page) == {"all": 1, "main": 1, "count_steps": 0.5625, "touch_pages": 0.4375}
    assert (page.texts(".frame.grew"), page.texts(".frame.shrank")) == (
        ["touch_pages"],
        ["count_steps"],
    )
    rows = pmuctl_json("diff", "stacks", "--input", before, "--input", after)["symbols"]
    expected = [[row["symbol"], f"{row['before']:.1%}", f"{row['after']:.1%}"] for row in rows]
    assert [[name, *both] for name, _, *both, _ in page.rows("#functions")] == expected
    # One slice of the earlier side has too few samples to show the same change.
    page.drag(".plot", 0.52, 0.52)
    assert page.texts(".frame.grew") == [] and "No function's" in page.find(".verdict").text
