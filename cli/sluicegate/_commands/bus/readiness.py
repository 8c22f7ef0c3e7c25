"""`sluicegate ready`. A container runs it every few seconds, so it imports next to nothing."""

import http.client
import os
import re
from contextlib import closing

from ..._failure import Exit, Failure
from ..._terminal.escape import visible

_TIMEOUT_SECONDS = 4
_FOR_EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104


def ready() -> Exit:
    port = os.environ.get("SLUICEGATE_HEALTH_PORT", "").strip()
    if not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise Failure("Set SLUICEGATE_HEALTH_PORT to a port, here and for the service.")
    host = os.environ.get("SLUICEGATE_HEALTH_HOST", "")
    host = _FOR_EVERY_ADDRESS.get(host, host)
    try:
        with closing(http.client.HTTPConnection(host, int(port), _TIMEOUT_SECONDS)) as connection:
            connection.request("GET", "/readyz")
            response = connection.getresponse()
            causes = response.read(4_096).decode(errors="replace").splitlines()
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        print(f"not ready: no answer on port {port} ({type(error).__name__})")
        return Exit.FAILED
    if response.status == http.HTTPStatus.OK:
        print("ready")
        return Exit.OK
    print(f"not ready: {visible('; '.join(causes))}")
    return Exit.FAILED
