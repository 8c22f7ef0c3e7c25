"""Tries a policy in a child first, since deep nesting overflows the stack of Cedar's parser."""

import os
import subprocess
import sys

_SECONDS = 30
# On a quarter of the usual stack, so that what passes here is far from the edge in the broker.
_CHILD = """
import sys, threading, cedarpy
def parse(text):
    cedarpy.PolicySet.from_str(text)
    cedarpy.policies_to_json_str(text)
threading.stack_size(2 * 1024 * 1024)
threading.Thread(target=parse, args=[sys.stdin.buffer.read().decode(errors="replace")]).start()
"""
TOO_INTRICATE = "a rule is nested too deeply; split it, or use [...].contains"


def is_safe_to_parse(policy: bytes) -> bool:
    """It says nothing of whether the policy is valid. It blocks."""
    try:
        child = subprocess.run(  # noqa: S603 - our own code, and none of the input's
            [sys.executable, "-P", "-c", _CHILD],
            input=policy,
            capture_output=True,
            # None of the broker's secrets.
            env={k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LD_"))},
            start_new_session=True,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    if child.returncode > 0:
        raise ChildProcessError
    return child.returncode == 0
