"""libtrefoil through ctypes, which releases the GIL for each call.

tests/python/test_native.py compares the structs, constants and signatures with the C headers.
"""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64
from ctypes import c_void_p as c_pointer
from pathlib import Path
from typing import Any, TypeVar

from trefoil import errors

# Each is the header's constant of the same name, after TRF_.
MAX_RANK = 8
PUBLIC = 7
NO_PADDING = -(2**63)
ALL_AXES = 2**32 - 1
F32, F64, I32, I64, U8, BOOL = range(1, 7)
REAL, INTEGER, BIT = range(3)
DEVICE_CPU, DEVICE_CUDA = range(2)
ROUNDING_RANDOM, ROUNDING_EXACT = range(2)
INIT_CONSTANT, INIT_ARRAY, INIT_XAVIER, INIT_UNIFORM, INIT_EXISTING = range(5)
SOFTMAX_STABLE, SOFTMAX_UNSHIFTED = range(2)
SGD, ADAM = range(2)
HEADER_PRESENT, HEADER_ABSENT = 1, 2
JOIN_ROWS, JOIN_COLUMNS = range(2)
LOSS_CROSS_ENTROPY, LOSS_BCE, LOSS_MSE = range(1, 4)
ROLE_INPUT, ROLE_OUTPUT, ROLE_LABELS, ROLE_LOSSES, ROLE_TRAINED_MODEL, ROLE_TRAINED_WEIGHTS = range(
    6
)
FIT_LINEAR, FIT_LOGISTIC, FIT_POISSON, FIT_GAMMA, FIT_TWEEDIE, FIT_BOOSTED = range(1, 7)
TASK_DETECT, TASK_CLASSIFY, TASK_REGRESS = range(3)
METRIC_AUC, METRIC_LOG_LOSS, METRIC_ACCURACY, METRIC_RMSE = 1, 2, 4, 8
MESSAGE_NOTE, MESSAGE_WARNING = range(2)


class Struct(ctypes.Structure):
    """The class ParameterOptions is trf_parameter_options. A field `size` is set by itself."""

    def __init__(self, **fields: Any) -> None:
        for name in fields:
            if not hasattr(type(self), name):
                raise TypeError(f"{type(self).__name__} has no field {name}")
        super().__init__(**fields)
        if self._fields_[0][0] == "size":
            self.size = ctypes.sizeof(self)


class Error(Struct):
    _fields_ = (("status", c_int), ("message", c_char * 2044))

    def exception(self) -> errors.Error:
        kind = errors.BY_STATUS.get(self.status, errors.Error)
        return kind(self.message.decode(errors="replace"))


class Shape(Struct):
    _fields_ = (("rank", c_int), ("dims", c_int64 * MAX_RANK))

    def as_tuple(self) -> tuple[int, ...]:
        return tuple(self.dims[: self.rank])


WarnCallback = ctypes.CFUNCTYPE(None, c_pointer, c_char_p)


class Options(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_int),
        ("threads", c_int),
        ("precision", c_int),
        ("no_buffer_reuse", c_bool),
        ("timeout", c_double),
        ("seed", c_uint64),
        ("rounding", c_int),
        ("no_guard", c_bool),
        ("cublas", c_char_p),
        ("warn", WarnCallback),
        ("user", c_pointer),
    )


class Cost(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("bytes", c_uint64),
        ("rounds", c_uint64),
        ("setup_bytes", c_uint64),
        ("setup_rounds", c_uint64),
        ("link_bytes", c_uint64 * 3 * 3),
        ("memory", c_uint64 * 3),
        ("multiply_adds", c_uint64 * 3),
        ("word_operations", c_uint64 * 3),
        ("party_rounds", c_uint64 * 3),
        ("host_memory", c_uint64),
    )


class Window(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("kernel", c_int64 * 3),
        ("stride", c_int64 * 3),
        ("dilation", c_int64 * 3),
        ("pad_before", c_int64 * 3),
        ("pad_after", c_int64 * 3),
        ("output_pad", c_int64 * 3),
        ("groups", c_int64),
        ("ceil_mode", c_bool),
        ("count_padding", c_bool),
    )


class ParameterOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("dtype", c_int),
        ("init", c_int),
        ("value", c_double),
        ("data", c_pointer),
        ("owner", c_uint),
        ("frozen", c_bool),
        ("no_clip", c_bool),
        ("model_average", c_bool),
        ("distributed", c_bool),
        ("learning_rate_factor", c_double),
        ("l1", c_double),
        ("l2", c_double),
        ("fraction_bits", c_int),
    )


class ParameterInfo(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("shape", Shape),
        ("device", c_int),
        ("fraction_bits", c_int),
        ("options", ParameterOptions),
    )


class OptimizerOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("method", c_int),
        ("rate", c_double),
        ("momentum", c_double),
        ("beta1", c_double),
        ("beta2", c_double),
        ("epsilon", c_double),
        ("weight_decay", c_double),
        ("clip_value", c_double),
        ("clip_norm", c_double),
    )


Texts = ctypes.POINTER(c_char_p)


class ReaderOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("columns", Texts),
        ("column_count", c_size_t),
        ("all_but", c_bool),
        ("header", c_int),
        ("delimiter", c_char),
        ("decimal", c_char),
        ("skip_rows", c_int64),
        ("encoding", c_char_p),
        ("id", c_char_p),
        ("text_columns", Texts),
        ("text_column_count", c_size_t),
        ("raw", c_bool),
    )


class Data(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("who", c_uint),
        ("path", c_char_p),
        ("csv", ctypes.POINTER(ReaderOptions)),
        ("values", c_pointer),
        ("dtype", c_int),
        ("shape", Shape),
        ("columns", Texts),
        ("ids", Texts),
        ("texts", ctypes.POINTER(Texts)),
    )


class ModelValue(Struct):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("kind", c_int),
        ("shape", Shape),
        ("dim_names", c_char_p * MAX_RANK),
        ("secret", c_bool),
        ("irregular", c_bool),
        ("reason", c_int),
        ("text", c_bool),
        ("raw", c_bool),
    )


class SessionOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("weights", ctypes.POINTER(ctypes.POINTER(Data))),
        ("weight_count", c_size_t),
        ("make_public", Texts),
        ("make_secret", Texts),
        ("public_count", c_size_t),
        ("secret_count", c_size_t),
        ("formats", c_char_p),
        ("one_host", c_bool),
        ("without_weights", c_bool),
        ("key", c_pointer),
    )


class InferenceOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("join", c_int),
        ("batch", c_int64),
        ("in_flight", c_int64),
        ("flight_memory", c_uint64),
        ("argmax", c_bool),
        ("seal_to", c_char_p),
    )


class TrainingOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("loss", c_int),
        ("optimizer", ctypes.POINTER(OptimizerOptions)),
        ("prediction", c_char_p),
        ("freeze", Texts),
        ("train_only", Texts),
        ("freeze_count", c_size_t),
        ("train_only_count", c_size_t),
        ("join", c_int),
        ("epochs", c_int64),
        ("batch", c_int64),
        ("no_shuffle", c_bool),
        ("shuffle_seed", c_int64),
        ("checkpoint", c_char_p),
        ("checkpoint_every", c_int64),
        ("seal_to", c_char_p),
    )


class GenerationOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("max_tokens", c_int64),
        ("prompt_length", c_int64),
        ("temperature", c_double),
        ("top_k", c_int64),
        ("stop_tokens", ctypes.POINTER(c_int64)),
        ("stop_count", c_size_t),
        ("seal_to", c_char_p),
    )


class FitOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("method", c_int),
        ("join", c_int),
        ("target", c_char_p),
        ("positive", c_char_p),
        ("sample_weight", c_char_p),
        ("offset", c_char_p),
        ("exposure", c_char_p),
        ("holdout", c_double),
        ("holdout_seed", c_int64),
        ("seal_to", c_char_p),
        ("ridge", c_double),
        ("power", c_double),
        ("steps", c_int64),
        ("task", c_int),
        ("trees", c_int64),
        ("depth", c_int64),
        ("bins", c_int64),
        ("learning_rate", c_double),
        ("lambda", c_double),
        ("min_child_weight", c_double),
    )


class EvaluationOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("join", c_int),
        ("target", c_char_p),
        ("positive", c_char_p),
        ("prediction", c_char_p),
        ("metrics", c_uint),
        ("batch", c_int64),
    )


class DescriptionOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("join", c_int),
        ("quantiles", ctypes.POINTER(c_double)),
        ("quantile_count", c_size_t),
        ("correlations", c_bool),
        ("group_by", c_char_p),
    )


class EstimateOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("bandwidth", c_double),
        ("latency", c_double),
        ("shared_cores", c_int),
        ("gemm_rate", c_double),
        ("word_rate", c_double),
    )


class CalibrationOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("tolerance", c_double),
        ("headroom", c_double),
    )


class Progress(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("done", c_int64),
        ("total", c_int64),
        ("epoch", c_int64),
        ("epochs", c_int64),
        ("ends_epoch", c_bool),
        ("loss", c_double),
        ("seconds_left", c_double),
    )


ProgressCallback = ctypes.CFUNCTYPE(None, c_pointer, ctypes.POINTER(Progress))
MessageCallback = ctypes.CFUNCTYPE(None, c_pointer, c_int, c_char_p)
TokenCallback = ctypes.CFUNCTYPE(None, c_pointer, c_int64)


class JobCallbacks(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("progress", ProgressCallback),
        ("message", MessageCallback),
        ("cancel", c_pointer),
        ("user", c_pointer),
        ("token", TokenCallback),
    )


CancelCallback = ctypes.CFUNCTYPE(c_bool, c_pointer)


class ClientOptions(Struct):
    _fields_ = (
        ("size", c_size_t),
        ("timeout", c_double),
        ("cancel", CancelCallback),
        ("warn", WarnCallback),
        ("user", c_pointer),
    )


# The words of a signature. An enum or a status is an int, and a set of parties a uint. A ptr takes
# None, an address, a Handle, a ctypes array or callback, or ctypes.byref of anything.
TYPES: dict[str, Any] = {
    "void": None,
    "bool": c_bool,
    "int": c_int,
    "uint": c_uint,
    "i64": c_int64,
    "u64": c_uint64,
    "size": c_size_t,
    "double": c_double,
    "str": c_char_p,
    "ptr": c_pointer,
    "shape": Shape,
    "error": ctypes.POINTER(Error),
}

# The result, a colon and the parameters; then the functions that have them, after trf_.
SIGNATURES = (
    ("str:", "version"),
    # Keys, clusters and parties
    ("ptr: str error", "key_load cluster_load"),
    ("int: ptr str error", "key_save cluster_save"),
    ("ptr: ptr error", "cluster_local party_plain"),
    ("ptr: ptr int ptr ptr error", "party_join"),
    ("int: ptr ptr error", "party_simulated"),
    ("void: ptr", "key_free cluster_free party_free party_cancel"),
    ("error: ptr", "party_error"),
    ("int: ptr", "party_connect party_finish"),
    ("int: ptr int ptr size", "party_announce"),
    ("int: ptr ptr size", "party_gather"),
    # Sessions and jobs
    ("ptr: ptr ptr ptr error", "session_open"),
    ("ptr: ptr", "session_model"),
    ("ptr: ptr size", "model_input model_output"),
    ("int: ptr str bool error", "model_save"),
    ("int: str error", "file_writable"),
    ("bool: str str", "file_same"),
    ("ptr: ptr ptr error", "job_infer job_train job_generate job_fit job_evaluate job_describe"),
    ("void: ptr", "session_free job_free"),
    ("void: ptr int ptr", "job_add"),
    ("void: ptr ptr", "job_watch"),
    ("int: ptr error", "job_run job_commit"),
    ("int: ptr ptr error", "job_cost"),
    ("int: ptr double error", "job_check"),
    ("int: ptr ptr str error", "job_calibrate"),
    ("ptr: ptr str", "job_result"),
    ("str: ptr", "job_report job_summary"),
    # Clients
    ("ptr: ptr ptr ptr error", "client_open"),
    ("void: ptr", "client_free"),
    ("ptr: ptr size", "client_input client_output"),
    ("void: ptr int ptr", "client_add"),
    ("int: ptr error", "client_ask"),
    ("ptr: ptr str", "client_result"),
    # Plans
    ("ptr: ptr ptr", "compile"),
    ("void: ptr", "plan_free"),
    ("int: ptr", "setup run"),
    ("int: ptr str int ptr size", "feed read"),
    ("str: ptr str", "input_warning"),
    ("void: ptr ptr", "plan_cost"),
    # Graphs
    ("ptr:", "graph_new"),
    ("void: ptr", "graph_free graph_decompose overflow_if"),
    ("error: ptr", "graph_error"),
    ("size: ptr ptr size", "graph_list"),
    ("ptr: ptr str shape uint int", "input_kind"),
    ("ptr: ptr shape int ptr", "constant"),
    ("ptr: ptr str shape ptr", "parameter"),
    ("ptr: ptr", "overflowed"),
    ("void: ptr str uint", "output"),
    ("void: ptr str", "output_shared"),
    ("void: ptr ptr", "assign"),
    ("void: ptr ptr ptr size ptr", "gradients"),
    ("shape: ptr", "tensor_shape"),
    ("int: ptr", "tensor_kind"),
    ("str: ptr", "tensor_op"),
    # Ops
    ("ptr: ptr", "neg floor stop_gradient not relu abs exp log reciprocal sqrt rsqrt sin cos"),
    ("ptr: ptr", "sigmoid tanh erf softplus silu gelu gelu_tanh"),
    ("ptr: ptr ptr", "add sub mul div matmul maximum minimum and or xor transpose"),
    ("ptr: ptr ptr", "less less_equal greater greater_equal equal not_equal"),
    ("ptr: ptr ptr", "max_pool average_pool"),
    ("ptr: ptr ptr", "cross_entropy sigmoid_cross_entropy squared_error accuracy"),
    ("ptr: ptr ptr ptr", "where pad conv conv_transpose"),
    ("ptr: ptr int", "cast softmax log_softmax"),
    ("ptr: ptr uint bool", "sum mean max min"),
    ("ptr: ptr int bool", "argmax sort argsort"),
    ("ptr: ptr ptr int bool", "sort_by"),
    ("void: ptr size ptr", "shuffle"),
    ("ptr: ptr i64 int bool ptr", "top_k"),
    ("ptr: ptr double i64", "sample"),
    ("ptr: ptr ptr int", "masked_softmax gather"),
    ("ptr: ptr int double", "standardize rms_normalize"),
    ("ptr: ptr shape", "reshape broadcast_to"),
    ("ptr: ptr size int", "concat"),
    ("ptr: ptr int i64 i64 i64", "slice"),
    ("ptr: ptr i64", "one_hot"),
    ("ptr: ptr ptr i64", "lookup_table_v2"),
    ("ptr: ptr ptr int int ptr", "softmax_with_cross_entropy"),
    # Parameters and training
    ("ptr: ptr ptr ptr", "optimize"),
    ("bool: ptr size ptr", "parameter_at"),
    ("bool: ptr str ptr", "parameter_find"),
    ("int: ptr str uint int ptr size", "parameter_write"),
    ("int: ptr ptr size str ptr", "parameters_copy"),
    ("int: ptr ptr size str", "parameters_to_vector parameters_from_vector"),
)

LIBRARY_PATH = os.path.abspath(
    os.environ.get("TREFOIL_LIBRARY") or Path(__file__).with_name("libtrefoil.so.0")
)


def _load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(LIBRARY_PATH)
    except OSError as error:
        raise ImportError(
            f"cannot load Trefoil's library: {error}. In a checkout, set TREFOIL_LIBRARY to "
            "build/libtrefoil.so"
        ) from None
    for signature, names in SIGNATURES:
        result, parameters = signature.split(":")
        for name in names.split():
            function = getattr(library, "trf_" + name)
            function.restype = TYPES[result]
            function.argtypes = [TYPES[word] for word in parameters.split()]
    return library


lib = _load()


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function whose last parameter is a trf_error, and raises what it writes there."""
    error = Error()
    result = function(*arguments, error)
    if error.status:
        raise error.exception()
    return result


_Owner = TypeVar("_Owner", bound="Handle")


class Handle:
    """Owns one of the library's objects, and stands for its address in calls."""

    def __init__(self, address: int | None, free: Callable[[Any], object]) -> None:
        self._as_parameter_ = c_pointer(address)
        self._free = free

    @property
    def address(self) -> int | None:
        return self._as_parameter_.value

    def close(self) -> None:
        address, self._as_parameter_ = self._as_parameter_, c_pointer()
        self._free(address)

    def __enter__(self: _Owner) -> _Owner:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
