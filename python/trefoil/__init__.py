"""Machine learning on data that nobody may see, between three parties."""

from trefoil import _native, _numpy, nn  # noqa: F401 (_numpy tells tensors of NumPy's functions)
from trefoil.client import Client
from trefoil.computation import Traffic, decompose, gradients, list_ops, reveal, traffic
from trefoil.data import Data
from trefoil.errors import (
    BusyError,
    CancelledError,
    ClosedError,
    ConvergenceError,
    DataWarning,
    DeviceError,
    Error,
    FitWarning,
    InputError,
    InternalError,
    NotFittedError,
    OperatingSystemError,
    OutOfMemoryError,
    PeerError,
    RangeError,
)
from trefoil.estimators import (
    GammaRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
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
from trefoil.summaries import describe, evaluate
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
    "ConvergenceError",
    "Data",
    "DataWarning",
    "DeviceError",
    "Error",
    "FitWarning",
    "GammaRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "InputError",
    "InternalError",
    "LinearRegression",
    "LogisticRegression",
    "NotFittedError",
    "OperatingSystemError",
    "Optimizer",
    "OutOfMemoryError",
    "Parameter",
    "Parties",
    "PeerError",
    "PoissonRegressor",
    "Progress",
    "RangeError",
    "Session",
    "Tensor",
    "TensorInfo",
    "Traffic",
    "TweedieRegressor",
    "Uniform",
    "copy_parameters",
    "decompose",
    "describe",
    "evaluate",
    "gradients",
    "list_ops",
    "nn",
    "parameters_to_vector",
    "reveal",
    "traffic",
    "vector_to_parameters",
]
