"""The addresses outside the cluster that a process is connected to."""

import contextlib
import ipaddress
import re
import socket
import struct
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache

import psutil

from aadhpc.probe.processes import Process

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_NEVER_OUTSIDE = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
    *("224.0.0.0/4", "255.255.255.255", "::1", "fc00::/7", "fe80::/10", "ff00::/8"),
)
# A row in the state `established`, which a connected UDP socket has too: its remote address and port, and its inode.
_CONNECTED = re.compile(rb": \w+:\w+ (\w+):(\w+) 01 (?:\S+ +){5}(\d+) ")
_MOST_DESCRIPTORS, _MOST_TABLE_BYTES, _MOST_NAMESPACES = 1024, 1 << 20, 8


class Peers:
    """psutil would read the node's whole table for each process, and would miss a container's own network."""

    def __init__(self, cluster_networks: Iterable[str]) -> None:
        self._given = [ipaddress.ip_network(one, strict=False) for one in (*_NEVER_OUTSIDE, *cluster_networks)]
        self._tables: dict[str, tuple[float, dict[str, str]]] = {}

    def of(self, process: Process, staleness: float) -> list[str]:
        """A table of connections that is up to `staleness` seconds old will do."""
        if not (sockets := set(_sockets(process))):
            return []
        namespace, now = process.link("ns/net"), time.monotonic()
        if not (table := self._tables.get(namespace)) or now - table[0] > staleness:
            if len(self._tables) >= _MOST_NAMESPACES:
                self._tables = {}
            table = self._tables[namespace] = now, dict(self._connections(process))
        return [peer for inode, peer in table[1].items() if inode in sockets]

    def _connections(self, process: Process) -> Iterator[tuple[str, str]]:
        inside = [*self._given, *_own_subnets()]
        for protocol in ("tcp", "tcp6", "udp", "udp6"):
            with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
                for remote, port, inode in _CONNECTED.findall(process.read_all(f"net/{protocol}", _MOST_TABLE_BYTES)):
                    address = _address(remote)
                    if not any(address in network for network in inside):
                        host = address if address.version == 4 else f"[{address}]"
                        yield f"socket:[{inode.decode()}]", f"{host}:{int(port, 16)}"


def _sockets(process: Process) -> Iterator[str]:
    for number in process.entries("fd", _MOST_DESCRIPTORS):
        with contextlib.suppress(FileNotFoundError):
            if (target := process.link(f"fd/{number}")).startswith("socket:"):
                yield target


@lru_cache(256)
def _address(digits: bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The kernel prints each four bytes as a number in the processor's own byte order."""
    words = (struct.pack("=I", int(digits[at : at + 8], 16)) for at in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(words))
    return (address.version == 6 and address.ipv4_mapped) or address


def _own_subnets() -> Iterator[_Network]:
    with contextlib.suppress(OSError):
        for one in (one for addresses in psutil.net_if_addrs().values() for one in addresses):
            if one.family in (socket.AF_INET, socket.AF_INET6) and one.netmask:
                length = int(ipaddress.ip_address(one.netmask)).bit_count()
                yield ipaddress.ip_network((one.address.partition("%")[0], length), strict=False)
