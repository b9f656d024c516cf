"""Objects between a process and its own worker, over a socket pair. Arrays go without a copy."""

import pickle
import socket
import struct
from typing import Any

import numpy as np


def pack(message: object) -> list[memoryview]:
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    arrays = [buffer.raw() for buffer in buffers]
    sizes = [len(body), *map(len, arrays)]
    head = struct.pack(f"{1 + len(sizes)}Q", len(sizes), *sizes)
    return [memoryview(head + body), *arrays]


def send(link: socket.socket, parts: list[memoryview]) -> None:
    for part in parts:
        link.sendall(part, socket.MSG_NOSIGNAL)


def _read(link: socket.socket, size: int) -> memoryview:
    rest = everything = np.empty(size, np.uint8).data
    while rest:
        count = link.recv_into(rest, 0, socket.MSG_WAITALL)
        if not count:
            raise ConnectionResetError("the other end has closed")
        rest = rest[count:]
    return everything


def receive(link: socket.socket) -> list[memoryview]:
    (count,) = struct.unpack("Q", _read(link, 8))
    return [_read(link, size) for size in struct.unpack(f"{count}Q", _read(link, 8 * count))]


def unpack(parts: list[memoryview]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])
