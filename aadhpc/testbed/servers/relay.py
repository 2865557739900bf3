"""A TCP relay on loopback in front of a real server, which a test can make stall, break off or go away."""

import contextlib
import socket
import threading
from typing import Self


class Relay:
    """`received` counts the bytes of answers. `cut_answers` is how many large ones are yet to be broken off."""

    LARGE = 10_000

    def __init__(self, server_port: int) -> None:
        self._server_port = server_port
        self._sockets: list[socket.socket] = []
        self.port = self.received = self.cut_answers = 0
        self.stalled = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def stop(self) -> None:
        while self._sockets:
            _hang_up(self._sockets.pop(0))

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError), listener:
            while True:
                client, _ = listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [client, server]
                for arguments in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, answers: bool) -> None:
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                if answers and self.cut_answers and len(data) > self.LARGE:
                    self.cut_answers -= 1
                    sink.sendall(data[: self.LARGE // 2])
                    break
                if answers:
                    self.received += len(data)
                if not (answers and self.stalled):
                    sink.sendall(data)
        _hang_up(sink)


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
