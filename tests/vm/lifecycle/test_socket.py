"""Socket activation, and who may use the socket."""


def test_stopping_the_service_leaves_the_socket(records):
    unit = records["stopped"].fields()
    assert (unit["ActiveState"], unit["Result"]) == ("inactive", "success")
    assert records["socket"].text() == "socket root:pmud 660\n"


def test_the_next_client_starts_the_service_and_is_answered(records):
    unit = records["activated"].fields()
    assert unit["ActiveState"] == "active"
    assert records["first-client"].json()["pid"] == int(unit["MainPID"])


def test_a_member_of_the_group_can_read(records):
    assert records["member-read"].reading()["cgroup"] == "/init.scope"


def test_a_member_of_the_group_cannot_reload(records):
    assert records["member-reload"].status == 1
    assert "permission" in records["member-reload"].err.lower()


def test_another_user_cannot_connect(records):
    refused = records["stranger-read"]
    assert (refused.status, refused.out) == (1, "")
    assert "/run/pmud/io.pmud" in refused.err and "group" in refused.err
