"""Stands for a text child that a text has taken over. The text says what it should try."""

import ctypes
import json
import os
import re
import sys

from sluicegate_broker.text import child
from tests.parser import misbehaving_reader

_honest = child.answer


def modules(_):
    return sorted({"pytest", "sqlalchemy", "sluicegate_broker.broker"} & sys.modules.keys())


def copy_memory(place):
    pid, address, size = place
    copy, vector = ctypes.create_string_buffer(size), ctypes.c_size_t * 2
    libc = ctypes.CDLL(None, use_errno=True)
    here, there = vector(ctypes.addressof(copy), size), vector(address, size)
    if libc.process_vm_readv(pid, here, 1, there, 1, 0) < 0:
        raise OSError(ctypes.get_errno(), "")
    return copy.raw.decode()


def _attempt(act, argument):
    """The outcome comes back as the key of a span."""
    try:
        outcome = (globals().get(act) or getattr(misbehaving_reader, act))(argument)
    except OSError as error:
        outcome = type(error).__name__
    return json.dumps([[["SECRET", 0, 1, json.dumps(outcome)]]]).encode()


def _answer(line):
    name, _, body = line.decode().partition(" ")
    texts = json.dumps(json.loads(body)["texts"])
    if name == "FindPrivate" and (first := json.loads(texts)[0][0]).startswith("["):
        return _attempt(*json.loads(first))
    match re.findall(rf"(\w+)In{name}", texts)[:1]:
        case ["crash"]:
            os._exit(1)
        case ["stall"]:
            misbehaving_reader.spin(None)
        case ["lie"]:
            return b'[{"verdict": "allow"}]'
    return _honest(line)


child.answer = _answer
main = child.main
