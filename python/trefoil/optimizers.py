"""Optimizers for secret tensors, with the formulas of torch.optim.

Their state is held by the parties, beside each parameter, so these objects are only settings.
"""

import abc
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from trefoil import _native
from trefoil._convert import Array, Who
from trefoil._graph import Node
from trefoil.errors import InputError
from trefoil.tensor import Tensor, nodes_and_types, run, runner_of


@dataclass(frozen=True)
class Optimizer(abc.ABC):
    rate: float
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_value: float = 0.0  # if not 0, the largest size of a gradient's elements
    clip_norm: float = 0.0  # if not 0, the largest norm of all gradients together

    @abc.abstractmethod
    def _method(self) -> int: ...

    def _fields(self) -> dict[str, float]:
        """Those of trf_optimizer_options."""
        return {name: float(value) for name, value in vars(self).items()} | {
            "method": self._method()
        }

    def step(
        self, loss: Tensor, *, reveal: Sequence[Tensor] = (), to: Who | None = None
    ) -> tuple[Array | None, ...]:
        """Moves every trainable parameter that the loss depends on, in one run.

        That run also shows the tensors `reveal`, as they are before the step, to the parties `to`.
        After a step that overflows, revealing anything that uses a parameter raises RangeError.
        """
        if not isinstance(reveal, Sequence) or bool(reveal) != (to is not None):
            raise InputError("reveal takes a list of tensors, and goes with their recipients, to=")
        runner = runner_of([loss, *reveal])
        update = Node("optimize", nodes_and_types([loss])[0], (tuple(self._fields().items()),))
        if to is not None:
            return run(reveal, to, update)
        runner.run([], [], 0, update)
        return ()


@dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    momentum: float = 0.0

    def _method(self) -> int:
        return _native.SGD


@dataclass(frozen=True)
class Adam(Optimizer):
    rate: float = 1e-3
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        if 0 in (self.rate, self.beta1, self.beta2, self.epsilon):
            raise InputError("Adam's rate, beta1, beta2 and epsilon must be above 0")

    def _method(self) -> int:
        return _native.ADAM
