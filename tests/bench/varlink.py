"""A varlink client that takes a reply off the socket before it spends time on parsing it."""

import json
import socket
from pathlib import Path
from typing import Any

from tool import PATIENCE, Cannot

Object = dict[str, Any]


class Client:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.pending = bytearray()
        try:
            self.socket.connect(str(path))
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self.socket.close()

    def send(self, method: str, more: bool = False, **parameters: object) -> None:
        message = {"method": method, "parameters": parameters, "more": more}
        self.socket.sendall(json.dumps(message).encode() + b"\0")

    def receive(self) -> Object:
        searched = 0
        while (end := self.pending.find(0, searched)) < 0:
            searched = len(self.pending)
            if not (chunk := self.socket.recv(1 << 20)):
                raise Cannot("the daemon hung up")
            self.pending += chunk
        reply: Object = json.loads(self.pending[:end])
        del self.pending[: end + 1]
        if "error" in reply:
            raise Cannot(f"{reply['error']} {reply.get('parameters')}")
        return reply

    def call(self, method: str) -> Object:
        self.send(method)
        parameters: Object = self.receive()["parameters"]
        return parameters
