"""pmuctl report stacks --tree, on stacks whose shares are known and beside perf."""

import os
import random
import re
from collections import Counter

import pytest

from support.exports import HOSTILE
from support.harness import pmuctl
from support.perfdata import CONTEXT_USER, Event, Recording
from support.recordings import file_report, perf, perf_text
from support.sampling import SAMPLED, configure, live_report, run_sampled, write_profile

CODE = 0x10000


@pytest.fixture
def record(tmp_path):
    """Makes a recording from {stack: period}. A stack is names, from the outermost function in.

    The functions are JIT code, which a perf map names. No two frames have the same address.
    """
    pid = os.getpid()
    perf_map = f"/tmp/perf-{pid}.map"

    def write(stacks):
        stacks = {tuple(s.split()) if isinstance(s, str) else s: n for s, n in stacks.items()}
        names = dict.fromkeys(name for stack in stacks for name in stack)
        starts = {name: CODE * number for number, name in enumerate(names, 1)}
        with open(perf_map, "wb") as file:
            for name, start in starts.items():
                file.write(b"%x %x %s\n" % (start, CODE, os.fsencode(name)))
        fields = "ip tid time period callchain"
        recording = Recording(Event("cycles", fields), hostname=os.uname().nodename)
        recording.mmap(pid, CODE, CODE * len(names), "//anon")
        for stack, period in stacks.items():
            chain = [starts[name] + 8 + depth for depth, name in enumerate(stack)][::-1]
            recording.sample(pid=pid, ip=chain[0], period=period, callchain=[CONTEXT_USER, *chain])
        return recording.write(tmp_path / "data")

    yield write
    os.unlink(perf_map)


def paths_of(tree):
    """{the names from depth 0 to a node: the node}."""
    found, path = {}, []
    for node in tree["nodes"]:
        path[node["depth"] :] = [str(node["symbol"])]
        found[" ".join(path)] = node
    return found


def totals_of(tree):
    return {path: node["totalEvents"] for path, node in paths_of(tree).items()}


def trees_in_text(path, *options, columns=None):
    """The lines of the two trees, without their titles."""
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    environment |= {"COLUMNS": str(columns)} if columns else {}
    text = pmuctl("report", "stacks", "--input", path, "--tree", *options, env=environment).stdout
    return [part.splitlines()[1:] for part in text.split("\n\n") if part.startswith("Call")]


def test_both_trees_have_the_known_shares(record):
    path = record(
        {
            "main parse parse parse token": 600,
            "main parse token": 100,
            "main parse parse": 47,
            "main print token": 50,
            "main print": 200,
            "main rare token": 2,
            "main rarer": 1,
        }
    )
    callees, callers = trees_in_text(path)
    assert callees == [
        "   TOTAL   SELF  FOLDED  FUNCTION",
        "  100.0%           0.3%  main",
        "   74.7%   4.7%          ├ parse (recursive)",
        "   70.0%  70.0%          │ └ token",
        "   25.0%  20.0%          └ print",
        "    5.0%   5.0%            └ token",
    ]
    assert callers == [
        "  SHARE  FOLDED  FUNCTION",
        "  75.2%    0.2%  token",
        "  70.0%          ├ parse (recursive)",
        "  70.0%          │ └ main",
        "   5.0%          └ print",
        "   5.0%            └ main",
        "  20.0%          print",
        "  20.0%          └ main",
        "   4.7%          parse (recursive)",
        "   4.7%          └ main",
        "   0.1%          (1 more function)",
    ]
    main = file_report("stacks", path, "--tree")["tree"]["nodes"][0]
    assert main["folded"] == {"functions": 2, "samples": 2, "events": 3}
    assert not {"tree", "callers"} & file_report("stacks", path).keys()


def test_a_cycle_of_calls_is_merged_without_losing_a_function_or_making_up_a_call(record):
    stacks = {"main" + " a b" * 40 + " leaf": 1, "main a b a b a b leaf": 2, "main a b x a b": 4}
    tree = file_report("stacks", record(stacks), "--tree")["tree"]
    assert totals_of(tree) == {
        "main": 7,
        "main a": 7,
        "main a b": 7,
        "main a b x": 4,
        "main a b x a": 4,
        "main a b x a b": 4,
        "main a b leaf": 3,
    }
    recursive = [path for path, node in paths_of(tree).items() if node.get("recursive")]
    assert recursive == ["main a", "main a b"]


def test_the_limit_keeps_the_largest_paths_whole(record):
    path = record({"main a b c": 50, "main d e": 30, "main a f": 15, "other": 5})
    tree = file_report("stacks", path, "--tree", "--limit", "2")["tree"]
    assert list(paths_of(tree)) == "main,main a,main a b,main a b c,main d,main d e".split(",")
    assert (tree["nodes"][1]["folded"]["events"], tree["folded"]["events"]) == (15, 5)


def test_a_huge_tree_is_bounded_and_accounts_for_every_sample(record):
    chance = random.Random(1)
    stacks = {tuple(f"f{chance.randrange(50)}" for _ in range(60)): 100 for _ in range(100)}
    stacks |= {(f"f{n % 50}", f"g{n}"): 1 for n in range(2000)}
    made = file_report("stacks", record(stacks), "--tree")
    assert len(made["tree"]["nodes"]) == 1000
    assert max(node["depth"] for node in made["callers"]["nodes"]) == 8
    for tree in made["tree"], made["callers"]:
        folded = sum(each.get("folded", {}).get("events", 0) for each in [tree, *tree["nodes"]])
        assert folded + sum(node.get("events", 0) for node in tree["nodes"]) == sum(stacks.values())


def test_a_deep_chain_is_not_indented_off_the_screen(record):
    chain = " ".join(f"f{n}" for n in range(200))
    callees, _ = trees_in_text(record({f"{chain} a b": 3, f"{chain} c": 1}))
    names = [line[line.index("%") :].lstrip("%.0123456789 ") for line in callees[1:]]
    assert names[:2] + names[-4:] == ["f0", "↓ f1", "↓ f199", "├ a", "│ ↓ b", "└ c"]


@pytest.mark.parametrize("columns", [None, 60, 120])
def test_many_forks_and_long_names_fit_the_width(record, columns):
    names = [f"f{n}_{'x' * 150}_end" for n in range(40)]
    stacks = {(*names[:depth], "leaf"): 1 for depth in range(1, 41)}
    callees, callers = trees_in_text(record(stacks), "--limit", "100", columns=columns)
    assert max(map(len, callees + callers)) == (columns or 80)
    assert any(re.search(r"\[39\] f.*_end$", line) for line in callees)


def test_names_stay_text(record):
    names = {name: shown for name, shown in HOSTILE.items() if b"\n" not in name}
    names[b"\x1b[2J\t%s"] = "%1B[2J%09%s"
    callees, _ = trees_in_text(record({("main", name): 1 for name in names}))
    assert [re.split("[├└] ", line)[1] for line in callees[2:]] == list(names.values())


def test_a_report_without_samples_has_empty_trees(tmp_path):
    path = Recording(Event("cycles", "ip tid callchain")).write(tmp_path / "data")
    made = file_report("stacks", path, "--tree")
    assert made["tree"] == made["callers"] == {"nodes": []}
    assert trees_in_text(path) == []


@pytest.mark.parametrize("kind", ["memory", "branches"])
def test_only_stacks_have_a_tree(kind):
    assert "goes with 'report stacks'" in pmuctl("report", kind, "/a", "--tree", status=2).stderr


def test_the_shares_are_those_of_perf_report(tmp_path):
    path = tmp_path / "data"
    work = SAMPLED, "fault", "300", "thread", "500", "child", "200"
    perf("record", "-q", "-N", "-g", "-e", "page-faults:u", "-c", "1", "-o", path, *work)
    text = perf_text("report", "-i", path, "--children", "--sort", "sym", "-g", "none", "--stdio")
    rows = re.findall(r"^ +([\d.]+)% +([\d.]+)% +\[\.\] (\w+)", text, re.M)
    expected = {name: (float(total), float(own)) for total, own, name in rows}
    made = file_report("stacks", path, "--tree")
    totals, own = Counter(), Counter()
    for node in made["tree"]["nodes"]:
        totals[node["symbol"]] += 100 * node["totalEvents"] / made["events"]
        own[node["symbol"]] += 100 * node["events"] / made["events"]
    large = {name for name, (total, _) in expected.items() if total > 10 and name[:2] != "0x"}
    assert "touch_pages" in large and len(large) > 1
    for name in large:
        assert (totals[name], own[name]) == pytest.approx(expected[name], abs=1), name


@pytest.mark.usefixtures("drop_samples")
def test_the_daemons_trees_are_those_of_its_export(daemon, cgroups, tmp_path):
    cgroups.make("a")
    configure(daemon)
    sections = "[Stacks]\nEvent=page-faults:u\nPeriod=1\nCallGraph=fp"
    write_profile(daemon, cgroups.path("a"), sections)
    daemon.start()
    run_sampled(cgroups, "a", "fault", 3000, "thread", 1000)
    made = live_report(daemon, "Stacks", cgroups.path("a"), tree=True)
    assert totals_of(made["callers"])["touch_pages"] == 4000
    daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", tmp_path / "data")
    exported = file_report("stacks", tmp_path / "data", "--tree")
    assert totals_of(made["tree"]) == totals_of(exported["tree"])
    text = daemon.pmuctl("report", "stacks", cgroups.path("a"), "--tree").stdout
    assert re.search("[└├↓] touch_pages\n", text)
