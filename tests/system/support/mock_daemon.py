"""A varlink server in pmud's place, for answers that this machine's kernel cannot lead to."""

import contextlib
import json
import queue
import socket
import threading

import pytest

from support.harness import PING, encode_message


class MockDaemon:
    """Answers each call from replies, by the last part of the method's name or else by "*".

    A reply is a message, a function that makes one from the parameters, bytes to send as they
    are, or a queue of bytes that None ends. A call that has no reply is never answered.
    """

    def __init__(self, path):
        self.socket = path
        self.stream = queue.Queue()
        self.replies = {"Watch": self.stream}
        self.calls = []
        self.hangs_up_after_reply = False
        # Each release makes one connection go unanswered. stalled is set once that has a call.
        self.stalls = threading.Semaphore(0)
        self.stalled = threading.Event()
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX)
        path.chmod(0o666)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while connection := self.listener.accept()[0]:
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        stalls = self.stalls.acquire(blocking=False)
        pending = b""
        with connection, contextlib.suppress(OSError):
            while chunk := connection.recv(1 << 16):
                *calls, pending = (pending + chunk).split(b"\0")
                for call in calls:
                    if stalls:
                        self.stalled.set()
                    elif not self.answer(connection, json.loads(call)):
                        return

    def answer(self, connection, call):
        """Returns whether the connection stays open."""
        # Before Linux 6.5, a client other than root begins with a Ping.
        if call["method"] == PING:
            connection.sendall(encode_message({"parameters": {}}))
            return True
        self.calls.append(call)
        reply = self.replies.get(call["method"].split(".")[-1], self.replies.get("*"))
        if callable(reply):
            reply = reply(call["parameters"])
        if isinstance(reply, queue.Queue):
            while data := reply.get():
                connection.sendall(data)
            return False
        if reply:
            connection.sendall(reply if isinstance(reply, bytes) else encode_message(reply))
        return not self.hangs_up_after_reply

    def set_readings(self, *readings):
        """Sets the reply to Read."""
        self.replies["Read"] = {"parameters": {"readings": readings}}

    def interval(self, *readings, **more):
        """Queues a reply to Watch. It covers two seconds, so that a rate is half of the value."""
        parameters = {"timeNs": 10**9, "elapsedNs": 2 * 10**9, "readings": readings, **more}
        self.stream.put(encode_message({"parameters": parameters, "continues": True}))

    def hang_up(self):
        """Ends the stream of Watch."""
        self.stream.put(None)

    def close(self):
        self.hang_up()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@pytest.fixture
def mock_daemon(directory):
    made = MockDaemon(directory / "io.pmud")
    yield made
    made.close()


def reading(name, profile="p", metrics=(), **counters):
    """A reading of a cgroup or device. Each counter is given as its value, or as its members."""
    members = {k: v if isinstance(v, dict) else {"value": v} for k, v in counters.items()}
    return {
        "profile": profile,
        "cgroup" if name.startswith("/") else "device": name,
        "counters": [{"event": k, "state": "counted", **v} for k, v in members.items()],
        "metrics": [{"name": k, "value": v} for k, v in dict(metrics).items()],
    }
