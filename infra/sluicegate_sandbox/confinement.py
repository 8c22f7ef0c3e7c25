"""What the kernel is asked to deny a child, before that child reads a byte of its input."""

import ctypes
import errno
import os
import resource
import signal
import struct
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_CALL = (317, 277)
_SET_MODE_FILTER = 1
# A library may start threads as it loads, and one left unfiltered would be a way out.
_FOR_ALL_THREADS = 1

# All that a confined child may ask of Linux, with each call's number on x86-64 and on ARM64.
# None of them opens a file or a socket, starts a process or reaches another one.
_ALLOWED_CALLS = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "mremap": (25, 216),
    "exit": (60, 93),
    "futex": (202, 98),
    "clock_gettime": (228, 113),
    "exit_group": (231, 94),
    "getrandom": (318, 278),
}
# The column above, and the kernel's AUDIT_ARCH value.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}


def _prctl(option: int, value: int) -> bool:
    arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
    return bool(ctypes.CDLL(None).prctl(option, *arguments) == 0)


def _seccomp() -> bool:
    """Make every other system call fail. Unlike a namespace, this works in a stock container."""
    machine = _MACHINES.get(os.uname().machine)
    if machine is None or struct.calcsize("P") != 8:
        return False
    column, architecture = machine
    calls = [numbers[column] for numbers in _ALLOWED_CALLS.values()]
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    deny, allow = 0x00050000 | errno.EPERM, 0x7FFF0000
    # Each instruction: operation, how many to skip if true, how many if false, operand.
    program = [
        (load, 0, 0, 4),  # the architecture, since another one numbers its calls differently
        (jump_if_equal, 0, len(calls) + 1, architecture),
        (load, 0, 0, 0),  # the call's number
        *((jump_if_equal, len(calls) - n, 0, call) for n, call in enumerate(calls)),
        (answer, 0, 0, deny),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    request = (_SECCOMP_CALL[column], _SET_MODE_FILTER, _FOR_ALL_THREADS, ctypes.addressof(header))
    install = ctypes.CDLL(None).syscall
    return _prctl(_PR_SET_NO_NEW_PRIVS, 1) and install(*map(ctypes.c_ulong, request)) == 0


def _seatbelt() -> bool:
    """Enter the macOS profile that denies all services of the system."""
    named_profile = ctypes.c_uint64(1)
    error = ctypes.c_char_p()
    try:
        start = ctypes.CDLL("/usr/lib/libSystem.B.dylib").sandbox_init
    except (OSError, AttributeError):
        return False
    return bool(start(b"pure-computation", named_profile, ctypes.byref(error)) == 0)


def _limit(kind: int, soft: int, hard: int) -> bool:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        soft, hard = min(soft, ceiling), min(hard, ceiling)
    try:
        resource.setrlimit(kind, (soft, hard))
    except (OSError, ValueError):
        return False
    return True


def confine(cpu_seconds: int, memory_bytes: int) -> list[str]:
    """Confine this process for good. Returns what this system could not restrict."""
    # A core dump would put the document on disk.
    _limit(resource.RLIMIT_CORE, 0, 0)
    _limit(resource.RLIMIT_FSIZE, 0, 0)
    isolate = {"linux": _seccomp, "darwin": _seatbelt}.get(sys.platform)
    held = {
        # The soft limit ends the child with SIGXCPU, which tells the parent why.
        "processor time": _limit(resource.RLIMIT_CPU, cpu_seconds, cpu_seconds + 1),
        "memory": _limit(resource.RLIMIT_AS, memory_bytes, memory_bytes),
        "network and file access": isolate is not None and isolate(),
    }
    return [name for name, holds in held.items() if not holds]


def end_with(parent: int) -> None:
    """Have the kernel kill this process when `parent` dies, since nothing else then could."""
    if sys.platform == "linux":
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def hide_from_children() -> None:
    """Close this process's environment and memory under /proc to others of the same user."""
    if sys.platform == "linux":
        _prctl(_PR_SET_DUMPABLE, 0)
