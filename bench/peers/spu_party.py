"""One of SPU's three parties. It runs under SPU's interpreter, in the folder of the secrets.

spu_party.py JOB.json RANK PORT PORT PORT
"""

import json
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from spu import api, libspu

HOUR_MS = 3_600_000


def connect(rank: int, ports: list[str], settings: dict[str, Any]) -> libspu.link.Context:
    links = libspu.link.Desc()
    for number, port in enumerate(ports):
        links.add_party(f"party{number}", f"127.0.0.1:{port}")
    # The caller enforces the time limit.
    links.recv_timeout_ms = links.http_timeout_ms = HOUR_MS
    links.connect_retry_interval_ms = 100
    links.connect_retry_times = 600
    for name, value in settings.items():
        if hasattr(links, name):
            setattr(links, name, value)
    return libspu.link.create_brpc(links, rank)


def configure(settings: dict[str, Any]) -> libspu.RuntimeConfig:
    config = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.ABY3, field=libspu.FieldType.FM64)
    # Nothing else makes SPU tell its traffic. It costs a clock reading for each tensor operation.
    config.enable_pphlo_profile = True
    for name, value in settings.items():
        if hasattr(config, name):
            setattr(config, name, value)
    return config


def deal(link: libspu.link.Context, io: api.Io, name: str) -> libspu.Share:
    """This party's share of a secret that party 0 reads."""
    if link.rank:
        return pickle.loads(link.recv(0))
    value = np.load(f"{name}.npy")
    if name.startswith("w"):
        value = np.ascontiguousarray(np.moveaxis(value, 0, -1))
    if value.dtype.kind == "i":
        value = value.astype(np.int32)
    shares = io.make_shares(value, libspu.Visibility.VIS_SECRET)
    # Both links are busy at once, and the wait for one keeps the other's queue short.
    link.send_async(2, pickle.dumps(shares.pop()))
    link.send(1, pickle.dumps(shares.pop()))
    return shares[0]


def load(path: Path) -> libspu.Executable:
    executable = libspu.Executable()
    executable.ParseFromString(path.read_bytes())
    return executable


def reveal(link: libspu.link.Context, io: api.Io, share: libspu.Share) -> np.ndarray | None:
    """To party 0."""
    if link.rank:
        link.send(0, pickle.dumps(share))
        return None
    return io.reconstruct([share, *(pickle.loads(link.recv(other)) for other in (1, 2))])


def main() -> None:
    """Runs the job's programs in turn, and saves the first output of the last few."""
    job = json.loads(Path(sys.argv[1]).read_text())
    rank = int(sys.argv[2])
    link = connect(rank, sys.argv[3:], job["settings"])
    config = configure(job["settings"])
    io, runtime = api.Io(3, config), api.Runtime(link, config)
    executables = [load(Path(job["compiled"], name)) for name in job["programs"]]
    for name in executables[0].input_names:
        runtime.set_var(name, deal(link, io, name))

    link.barrier()
    shares = []
    for run, executable in enumerate(executables):
        start = time.perf_counter()
        runtime.run(executable)
        link.all_gather("done")  # one round, where its barrier takes two
        print(f"Run took {time.perf_counter() - start} s", flush=True)
        if run >= len(executables) - job["results"]:
            shares.append(runtime.get_var(executable.output_names[0]))

    results = [reveal(link, io, share) for share in shares]
    if not rank:
        np.save("results.npy", results)
    link.stop_link()


if __name__ == "__main__":
    main()
