"""The three parties of a computation, wherever they run."""

import contextlib
import os
import weakref
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike

from trefoil import _convert, _launch, _members, _native, _party, parameters
from trefoil._convert import PathLike, ShapeLike
from trefoil._runner import Runner
from trefoil._team import Team
from trefoil.errors import Error, InputError
from trefoil.parameters import Attributes, Initializer, Parameter
from trefoil.tensor import Tensor


@dataclass(frozen=True)
class Cluster:
    """One party of a job on three hosts: the cluster file, its number, and its secret key."""

    file: PathLike
    _: KW_ONLY
    party: int
    key: PathLike


Mode: TypeAlias = Literal["sim", "local", "plain"] | Cluster


class PartyOptions(TypedDict, total=False):
    """The keyword arguments of Parties."""

    keys: PathLike | None
    precision: int | None
    rounding: Literal["random", "exact"]
    guard: bool
    device: Literal["cpu", "cuda"]
    cublas: PathLike | None
    threads: int | None
    timeout: float | None
    seed: int | None
    buffer_reuse: bool


_ROUNDINGS = {"random": _native.ROUNDING_RANDOM, "exact": _native.ROUNDING_EXACT}


def _default_mode() -> Mode:
    if "TREFOIL_CLUSTER" not in os.environ:
        return "local"
    number, key = os.environ.get("TREFOIL_PARTY"), os.environ.get("TREFOIL_KEY")
    if number not in ("0", "1", "2") or not key:
        raise InputError("TREFOIL_CLUSTER needs TREFOIL_PARTY (0, 1 or 2) and TREFOIL_KEY too")
    return Cluster(os.environ["TREFOIL_CLUSTER"], party=int(number), key=key)


def _start(team: Team, mode: Mode, keys: PathLike | None, options: dict[str, Any]) -> None:
    if keys is not None and mode != "local":
        raise InputError("keys is for the mode 'local'")
    if isinstance(mode, Cluster):
        _launch.member(team, options, mode.file, _convert.party_number(mode.party), mode.key)
    elif mode == "local":
        _launch.local(team, options, keys)
    elif mode == "sim":
        _launch.simulated(team, options)
    elif mode == "plain":
        _launch.plain(team, options)
    else:
        raise InputError(f"the mode must be 'sim', 'local', 'plain' or a Cluster, not {mode!r}")
    team.run(_party.connect)


class Parties:
    """Three connected parties. Use it in a `with` block, or call close().

    mode: "sim" (three threads), "local" (three processes), "plain" (no secrecy), or a Cluster.
        The default is the cluster that scripts/run-party has set, or else "local".
    keys: in local mode, a folder from `trefoil keygen --local`. By default the keys are new.
    precision: fraction bits, 10 to 24; 18 by default.
    rounding: with "exact", no result depends on a mask, for about twice the traffic.
    guard: whether an overflow on shares is noticed.
    cublas: the file of the cuBLAS library for the device "cuda".
    threads: for each party; by default its share of the processor.
    timeout: the seconds that a peer may be absent or silent; 60 by default.
    seed: makes the modes "sim" and "plain" repeatable, and so not secret.
    buffer_reuse: if false, every intermediate value has memory of its own.
    """

    def __init__(
        self,
        mode: Mode | None = None,
        *,
        keys: PathLike | None = None,
        precision: int | None = None,
        rounding: Literal["random", "exact"] = "random",
        guard: bool = True,
        device: Literal["cpu", "cuda"] = "cpu",
        cublas: PathLike | None = None,
        threads: int | None = None,
        timeout: float | None = None,
        seed: int | None = None,
        buffer_reuse: bool = True,
    ) -> None:
        options: dict[str, Any] = {
            "rounding": _convert.choice(rounding, "the rounding", _ROUNDINGS),
            "device": _convert.choice(device, "the device", _convert.DEVICES),
            "cublas": _convert.text_or_none(cublas),
            "no_guard": not guard,
            "no_buffer_reuse": not buffer_reuse,
        }
        for name, value in ("precision", precision), ("threads", threads):
            if value is not None:
                options[name] = _convert.whole(value, name, least=1)
        if seed is not None:
            options["seed"] = _convert.whole(seed, "the seed", 1, 2**64 - 1)
        if timeout is not None:
            options["timeout"] = _convert.timeout(timeout)

        if mode is None:
            mode = _default_mode() if keys is None else "local"
        self.mode: Mode = mode
        self._has_lasting_keys = keys is not None or isinstance(mode, Cluster)
        self._numbers: PartyOptions = {"precision": precision, "rounding": rounding, "guard": guard}
        self._team = Team()
        self._runner = Runner(self._team)
        try:
            _start(self._team, mode, keys, options)
        except BaseException:
            self._team.give_up("they did not start")
            raise
        weakref.finalize(self._team, _members.dismiss, self._team.members)

    def plays(self, party: int) -> bool:
        """Whether this process has that party's data and results. On a cluster it plays one."""
        return bool(self._team.roles & _convert.party_set(party))

    def secret(self, values: ArrayLike | None, *, owner: int) -> Tensor:
        """A tensor of the owner's values. The other parties learn its shape and its kind of type.

        On a cluster they may give None; what they give is not looked at.
        """
        return Tensor(self._runner, *self._runner.secret(values, _convert.party_number(owner)))

    def parameter(
        self,
        name: str,
        shape: ShapeLike,
        *,
        dtype: DTypeLike = "float64",
        init: Initializer = 0.0,
        owner: int | None = None,
        attributes: Attributes | None = None,
    ) -> Parameter:
        """A new parameter. `init` is a number, "xavier", a Uniform, or the array of `owner`."""
        attributes = attributes or Attributes()
        return parameters.create(self._runner, name, shape, dtype, init, owner, attributes)

    def parameters(self) -> dict[str, Parameter]:
        """All that the parties hold, by name, with the optimizers' state."""
        return parameters.by_name(self._runner)

    @property
    def closed(self) -> bool:
        return self._team.why_closed is not None

    def close(self) -> None:
        """Waits until the peers have finished too, and ends the parties."""
        self._team.close()

    def __enter__(self) -> "Parties":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif issubclass(kind, KeyboardInterrupt):
            self._team.give_up("they were interrupted")
        else:
            # The peers see the same goodbye as after a success, and the first failure stands.
            with contextlib.suppress(Error):
                self.close()

    def __repr__(self) -> str:
        return f"<Parties {self.mode!r}{', closed' if self.closed else ''}>"
