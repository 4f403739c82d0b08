"""The errors nitlift reports. Each message is one line that names the cause."""

import errno
import re

# Faults of the machine or its mounts, not of the file that was being read.
_PASSING_FAULTS = {
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH),
    *(errno.ENETDOWN, errno.ECONNRESET, errno.ENOMEM, errno.EMFILE, errno.ENFILE),
}
# Torch, the GPU's driver, cuBLAS, cuDNN, NVRTC and CuPy each have their own words, and no common type.
_NO_MEMORY = r"out.?of.?memory|not enough memory|can't allocate memory|bad_alloc|ALLOC(ATION)?_FAILED|MemoryAllocation"


class Error(Exception):
    """The job failed, and may succeed if run again: a full disk, say."""

    exit_code = 1


class InputError(Error, ValueError):
    """The input or an option is wrong, so the job cannot succeed as given."""

    exit_code = 2


def exit_code_of(error: BaseException) -> int:
    """1 if a retry may succeed, and 2 if it never will. A source that a failing server could not give is a 1."""
    cause: BaseException | None = error
    while cause:
        if getattr(cause, "errno", None) in _PASSING_FAULTS:
            return Error.exit_code
        cause = cause.__cause__
    return error.exit_code if isinstance(error, Error) else Error.exit_code


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(re.search(_NO_MEMORY, f"{type(error).__name__} {error}", re.I))
