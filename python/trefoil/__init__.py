"""Machine learning on data that nobody may see, between three parties."""

from trefoil import _native
from trefoil.errors import (
    CancelledError,
    ClosedError,
    DeviceError,
    Error,
    InputError,
    InternalError,
    OperatingSystemError,
    OutOfMemoryError,
    PeerError,
    RangeError,
)
from trefoil.parties import Cluster, Parties

__version__: str = _native.lib.trf_version().decode()

__all__ = [
    "CancelledError",
    "ClosedError",
    "Cluster",
    "DeviceError",
    "Error",
    "InputError",
    "InternalError",
    "OperatingSystemError",
    "OutOfMemoryError",
    "Parties",
    "PeerError",
    "RangeError",
]
