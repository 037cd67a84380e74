"""pmud_self_events_total counts each event once, whatever the profiles are."""

from support.exporter import cgroup_reading

SELF = "pmud_self_events_total"
PAGES = 3000
SLACK = 300
UID = "2c48913c-b29f-11e7-9350-020968147796"
POD = f"kubepods/pod{UID}"


def test_known_work_is_counted_once_while_profiles_come_and_go(daemon, cgroups, serve):
    cgroups.make(f"{POD}/a", f"{POD}/b", "kubepods/other")
    daemon.write("containers", cgroups.path(f"{POD}/*"), "page-faults")
    exporter = serve(daemon.start())
    last = {}

    def work_is_counted_once(*events):
        """Returns the cgroups that the faults went to. It adds up as Prometheus's rate() does."""
        nonlocal last
        daemon.reload()
        for name in f"{POD}/a", f"{POD}/b", "kubepods/other":
            cgroups.run(name, "faults", PAGES)
        found = exporter.scrape().select(SELF, pod_uid=UID)
        now = {(own["event"], own["cgroup"]): value for own, value in found}
        gains = {key: value - last.get(key, 0) for key, value in now.items()}
        last = now
        assert len(now) == len(found) and min(gains.values()) >= 0
        assert {event for event, _ in now} == {"page-faults", *events}
        for event in "page-faults", *events:
            total = sum(gain for key, gain in gains.items() if key[0] == event)
            assert 2 * PAGES <= total <= 2 * (PAGES + SLACK), gains
        return {path.split("/")[-1] for (_, path), gain in gains.items() if gain > SLACK}

    assert work_is_counted_once() == {"a", "b"}
    daemon.write("again", cgroups.path(f"{POD}/*"), "page-faults,minor-faults")
    assert work_is_counted_once("minor-faults") == {"a", "b"}
    daemon.write("pods", cgroups.path("kubepods/pod*"), "page-faults")
    daemon.write("node", cgroups.path("kubepods"), "page-faults")
    assert work_is_counted_once("minor-faults") == {"a", "b"}
    (daemon.profiles / "again.conf").unlink()
    assert work_is_counted_once() == {"a", "b"}
    (daemon.profiles / "containers.conf").unlink()
    daemon.write("one", cgroups.path(f"{POD}/a"), "page-faults")
    assert work_is_counted_once() == {"a", f"pod{UID}"}
    rest = exporter.scrape().lint().value(SELF, cgroup=cgroups.path("kubepods"))
    assert 3 * PAGES <= rest <= 3 * (PAGES + SLACK)


def reading(cgroup, value, profile="p", state="counted", event="e", **more):
    return cgroup_reading(cgroup, profile, [dict(event=event, state=state, value=value)], **more)


def sums(scraped, exporter, *readings, time_ns=10**18):
    scraped.set_readings(*readings)
    scraped.replies["Read"]["parameters"]["timeNs"] = time_ns
    return exporter.scrape().by("cgroup", SELF)


def test_a_profile_whose_counter_stops_hands_over_to_another(scraped, serve):
    exporter = serve(scraped)
    for first, state, second, expected in [
        (100, "counted", 40, 100),
        (150, "counted", 97, 150),
        (150, "notScheduled", 127, 180),
        (None, "implausible", 137, 190),
        (9000, "counted", 147, 200),
        (9010, "counted", 160, 210),
    ]:
        readings = reading("/a", first, state=state), reading("/a", second, "q", "estimated")
        assert sums(scraped, exporter, *readings) == {"/a": expected}


def test_estimates_that_cross_neither_fall_nor_add_up_to_more(scraped, serve):
    exporter = serve(scraped)
    for outer, inner, rest in (
        (0, 0, 0),
        (90, 100, 0),
        (210, 200, 10),
        (295, 300, 10),
        (450, 400, 50),
    ):
        readings = reading("/", outer, state="estimated"), reading("/a/b", inner)
        assert sums(scraped, exporter, *readings) == {"/": rest, "/a/b": inner}


def test_a_restarted_service_goes_on_and_a_late_answer_is_no_reset(scraped, serve):
    exporter = serve(scraped)
    for cgroup_id, value, late, expected in (1, 70, 0, 70), (1, 60, 1, 70), (2, 80, 0, 150):
        one = reading("/a", value, cgroupId=cgroup_id)
        assert sums(scraped, exporter, one, time_ns=10**18 - late) == {"/a": expected}
    runs = [each.scrape().by("exporter_start", SELF) for each in (exporter, serve(scraped))]
    assert runs[0].keys() != runs[1].keys()


def test_only_what_a_cgroup_includes_is_taken_off_it(scraped, serve):
    for event, expected in [
        ("e", {"/a": 7, "/a-b": 5, "/a/b": 3}),
        ("throttled-time", {"/a": 10, "/a-b": 5, "/a/b": 3}),
        ("io-stall", {}),
    ]:
        values = ("/a", 10), ("/a-b", 5), ("/a/b", 3)
        readings = [reading(*each, event=event) for each in values]
        assert sums(scraped, serve(scraped), *readings) == expected
