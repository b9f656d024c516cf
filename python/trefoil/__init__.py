"""Machine learning on data that nobody may see, between three parties."""

from trefoil import _native, _numpy, nn  # noqa: F401 (_numpy tells tensors of NumPy's functions)
from trefoil.client import Client
from trefoil.computation import Traffic, decompose, gradients, list_ops, reveal, traffic
from trefoil.data import Data
from trefoil.errors import (
    BusyError,
    CancelledError,
    ClosedError,
    DataWarning,
    DeviceError,
    Error,
    InputError,
    InternalError,
    OperatingSystemError,
    OutOfMemoryError,
    PeerError,
    RangeError,
)
from trefoil.optimizers import SGD, Adam, Optimizer
from trefoil.parameters import (
    Attributes,
    Parameter,
    Uniform,
    copy_parameters,
    parameters_to_vector,
    vector_to_parameters,
)
from trefoil.parties import Cluster, Parties
from trefoil.progress import Progress
from trefoil.session import Session, TensorInfo
from trefoil.tensor import Tensor

__version__: str = _native.lib.trf_version().decode()

__all__ = [
    "SGD",
    "Adam",
    "Attributes",
    "BusyError",
    "CancelledError",
    "Client",
    "ClosedError",
    "Cluster",
    "Data",
    "DataWarning",
    "DeviceError",
    "Error",
    "InputError",
    "InternalError",
    "OperatingSystemError",
    "Optimizer",
    "OutOfMemoryError",
    "Parameter",
    "Parties",
    "PeerError",
    "Progress",
    "RangeError",
    "Session",
    "Tensor",
    "TensorInfo",
    "Traffic",
    "Uniform",
    "copy_parameters",
    "decompose",
    "gradients",
    "list_ops",
    "nn",
    "parameters_to_vector",
    "reveal",
    "traffic",
    "vector_to_parameters",
]
