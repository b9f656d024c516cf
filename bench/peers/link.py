"""The link that bench/link has made of loopback: what was asked for, and what it measures.

bench/link 1000/20 python3 bench/peers/link.py
"""

import re
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

PINGS = 15
BLOCK = 1 << 20
STREAM_SECONDS = 0.5


@dataclass(frozen=True)
class Link:
    megabits: float  # a second, in each direction
    delay_ms: float  # one way

    def __str__(self) -> str:
        return f"{self.megabits:,.5g} Mbit/s and {self.delay_ms:.4g} ms"


def parse(text: str) -> Link:
    """MBIT/MS, as bench/link takes it."""
    if not re.fullmatch(r"\d+(\.\d+)?/\d+(\.\d+)?", text):
        raise ValueError(f"{text} is not MBIT/MS")
    return Link(*map(float, text.split("/")))


def title(link: Link | None) -> str:
    return f"At {link}" if link else "On one host"


def connected_pair() -> tuple[socket.socket, socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        near = socket.create_connection(server.getsockname())
        far, _ = server.accept()
    for end in (near, far):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return near, far


def delay_ms(near: socket.socket, far: socket.socket) -> float:
    times = []
    for _ in range(PINGS):
        start = time.perf_counter()
        near.sendall(b"?")
        far.sendall(far.recv(1))
        near.recv(1)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times) / 2


def stream(end: socket.socket) -> None:
    block, deadline = bytes(BLOCK // 16), time.perf_counter() + STREAM_SECONDS
    while time.perf_counter() < deadline:
        end.sendall(block)
    end.shutdown(socket.SHUT_WR)


def received_megabits(end: socket.socket) -> float:
    """From the first bytes' arrival to the last's."""
    room, total = bytearray(BLOCK), 0
    end.recv_into(room)
    start = time.perf_counter()
    while count := end.recv_into(room):
        total += count
    return 8e-6 * total / (time.perf_counter() - start)


def measure() -> Link:
    """The rate is that of the slower direction, while both are in use."""
    near, far = connected_pair()
    with near, far, ThreadPoolExecutor(4) as threads:
        delay = delay_ms(near, far)
        rates = threads.map(received_megabits, (near, far))
        list(threads.map(stream, (near, far)))
        return Link(min(rates), delay)


if __name__ == "__main__":
    print(measure())
