"""As much of systemd as a restart needs: a socket, notifications, and the descriptor store."""

import fcntl
import os
import signal
import socket
import threading

from support.harness import TIMEOUT_S, wait_for_exit

FIRST_FD = 3

KEPT = ["profiles", "state-0", "state-1"]


class MockSystemd:
    def __init__(self, daemon):
        self.daemon = daemon
        self.store = []
        self.listener = socket.create_server(str(daemon.socket), family=socket.AF_UNIX)
        self.address = str(daemon.directory / "notify")
        self.notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notify.bind(self.address)
        self.synced = threading.Event()
        self.ready = threading.Event()
        self.thread = threading.Thread(target=self.listen, daemon=True)
        self.thread.start()

    def listen(self):
        while True:
            text, fds, _, _ = socket.recv_fds(self.notify, 4096, 253)
            for fd in fds:
                os.set_inheritable(fd, False)
            fields = dict(line.split("=", 1) for line in text.decode().splitlines())
            if "FDSTORE" in fields:
                assert fields["FDPOLL"] == "0"
                self.store += [(fields["FDNAME"], fd) for fd in fds]
            elif "FDSTOREREMOVE" in fields:
                self.drop(lambda name: name == fields["FDNAME"])
            elif "READY" in fields:
                self.ready.set()
            elif "SYNC" in fields:
                self.synced.set()
            elif "END" in fields:
                return

    def drop(self, condition):
        for name, fd in self.store:
            if condition(name):
                os.close(fd)
        self.store = [(name, fd) for name, fd in self.store if not condition(name)]

    def sync(self):
        """Returns once all that the daemon has sent so far has been acted on."""
        self.synced.clear()
        self.notify.sendto(b"SYNC=1", self.address)
        assert self.synced.wait(TIMEOUT_S)

    def names(self):
        self.sync()
        return [name for name, _ in self.store]

    def saved_state(self):
        """The descriptor of the file that holds the checkpoint. The daemon must be down."""
        files = [fd for name, fd in self.store if name.startswith("state-")]
        return max(files, key=lambda fd: os.fstat(fd).st_size)

    def passing_descriptors(self, wrapper):
        """The options for Daemon.spawn() that pass the socket and the stored descriptors."""
        names, fds = zip(("varlink", self.listener.fileno()), *self.store)

        def renumber():
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_FD + len(fds)) for fd in fds]
            for number, copy in enumerate(copies, FIRST_FD):
                os.dup2(copy, number)

        self.daemon.environment.update(
            NOTIFY_SOCKET=self.address, LISTEN_FDS=str(len(fds)), LISTEN_FDNAMES=":".join(names)
        )
        wrapper = ["sh", "-c", 'LISTEN_PID=$$ exec "$@"', "sh", *wrapper]
        return {"wrapper": wrapper, "preexec_fn": renumber, "close_fds": False}

    def start(self, *arguments, wrapper=()):
        return self.daemon.start(*arguments, **self.passing_descriptors(wrapper))

    def launch(self, wrapper=()):
        """Like start(), where the daemon may refuse to start. Returns whether it is running."""
        self.sync()
        self.ready.clear()
        self.daemon.spawn(**self.passing_descriptors(wrapper))
        for _ in range(TIMEOUT_S * 200):
            if self.ready.wait(0.005) or "counted\n" in self.daemon.log():
                return True
            if self.daemon.process.poll() is not None:
                return False
        raise TimeoutError(self.daemon.log())

    def end(self, number=signal.SIGKILL):
        self.daemon.process.send_signal(number)
        status = wait_for_exit(self.daemon.process)
        assert status == (-signal.SIGKILL if number == signal.SIGKILL else 0), self.daemon.log()
        self.sync()

    def close(self):
        try:
            self.daemon.close()
            # With no profile and no client, nothing but the saved state may be left.
            # "names" is there once some container has had one.
            if self.daemon.process:
                assert sorted(self.names()) in (KEPT, ["names", *KEPT])
        finally:
            self.notify.sendto(b"END=1", self.address)
            self.thread.join()
            self.drop(lambda name: True)
            self.notify.close()
            self.listener.close()
