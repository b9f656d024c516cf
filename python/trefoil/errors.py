"""Exceptions, one for each status of the library. No message holds a secret."""


class DataWarning(UserWarning):
    """Something that an owner should know of its data, though the job goes on."""


class FitWarning(UserWarning):
    """A model has been fitted, but some of its terms are constant, collinear or ill determined."""


class Error(Exception):
    """Any failure that Trefoil reports."""


class InputError(Error, ValueError):
    """A bad argument, shape, file or model."""


class RangeError(Error, ArithmeticError):
    """A value is not a number, or does not fit its fixed-point range."""


class ConvergenceError(RangeError):
    """A fit did not converge, so there is no model."""


class NotFittedError(Error, ValueError, AttributeError):
    """An estimator has not been fitted, or its model is another party's."""


class PeerError(Error):
    """Another party failed, is missing or disagrees."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class DeviceError(Error):
    """The device is absent or failed."""


class OperatingSystemError(Error, OSError):
    """The operating system refused or stepped in: a full disk, a port in use, a killed worker."""


class InternalError(Error):
    """A bug in Trefoil."""


class CancelledError(Error):
    """The work was asked to stop."""


class BusyError(Error):
    """A server is full, or the key is over its rate. A later try may succeed."""


class ClosedError(Error):
    """The parties have finished, or a failure has left them out of step."""


BY_STATUS: dict[int, type[Error]] = {
    1: InputError,
    2: RangeError,
    3: PeerError,
    4: OutOfMemoryError,
    5: DeviceError,
    6: OperatingSystemError,
    7: InternalError,
    8: CancelledError,
    9: BusyError,
}
