"""What passes between aadhpc and the process that reads profiles for it. Neither side unpickles anything."""

import socket
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

MAX_COLUMNS = 64
NUMBERS_A_REPLY = 1 << 20

_LONGEST_MESSAGE = 64 << 20

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][ -~]{0,63}\Z")]
Count = Annotated[int, Meta(ge=0, lt=1 << 62)]
# A table's place among those asked for, and a row's in that table.
Cursor = tuple[Count, Count]


class UnusableProfileError(Exception):
    """The file is missing, unfinished, damaged or refused. Its owner can cause that, so it is no failure of ours."""


class Owner(Struct, frozen=True):
    uid: int
    gid: int
    groups: tuple[int, ...]


class Stamp(Struct, frozen=True):
    """Changes whenever the file does."""

    bytes: int
    modified_ns: int
    changed_ns: int


class ListFiles(Struct, tag=True):
    pass


class ReadRows(Struct, tag=True):
    """The rows in [start, end) of the tasks' tables, or of the node's own, from `cursor` on."""

    file: str
    node: str
    start: float = 0
    end: float = float("inf")
    of_tasks: bool = True
    cursor: Cursor = (0, 0)


class Slice(Struct):
    """Rows of one table, from its row `first`. `numbers` are doubles: all the times, then each column in turn."""

    table: Name
    first: Count
    columns: Annotated[tuple[Name, ...], Meta(max_length=MAX_COLUMNS)]
    numbers: bytes


class Reply(Struct):
    """A `fault` lies with the file's owner, with our rights, or with the file system, and `why` explains it."""

    fault: Literal["owner", "rights", "outage"] | None = None
    why: Annotated[str, Meta(pattern=r"\A[ -~]{0,400}\Z")] = ""
    files: tuple[str, ...] = ()
    stamp: Stamp | None = None
    has_node_tables: bool = False
    slices: tuple[Slice, ...] = ()
    more: Cursor | None = None


def send(channel: socket.socket, message: Struct) -> None:
    content = msgspec.msgpack.encode(message)
    channel.sendall(len(content).to_bytes(4) + content, socket.MSG_NOSIGNAL)


def receive_reply(channel: socket.socket, deadline: float) -> Reply:
    """Raises TimeoutError, EOFError or ValueError. A file may have taken over the sender."""
    if (size := int.from_bytes(_receive(channel, 4, deadline))) > _LONGEST_MESSAGE:
        raise ValueError("the reply is too long")
    reply = msgspec.msgpack.decode(_receive(channel, size, deadline), type=Reply)
    if any(not part.numbers or len(part.numbers) % (8 * (1 + len(part.columns))) for part in reply.slices):
        raise ValueError("the reply has part of a row")
    return reply


def _receive(channel: socket.socket, size: int, deadline: float) -> bytearray:
    content = bytearray(size)
    rest = memoryview(content)
    while rest:
        channel.settimeout(max(deadline - time.monotonic(), 1e-6))
        if not (count := channel.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return content
