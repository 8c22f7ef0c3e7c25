"""What the compose stack's HTTP connectors call: embedded mode's sink, behind TLS and a token."""

import hashlib
import hmac
import ssl
import sys
from pathlib import Path

from aiohttp import web

from sluicegate._embedded.http_sink import _Endpoint
from sluicegate._embedded.workspace import STARTER
from sluicegate_broker.config.folder import Files


def main(address: str, secrets: Path, outbox: Path, lookups: Path) -> None:
    tools = [tool for flow in Files(STARTER).workflows.values() for tool in flow.tools.values()]
    sink, expected = _Endpoint(outbox, lookups, tools), (secrets / "token-sha256").read_text()

    async def handle(request: web.Request) -> web.Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = hashlib.sha256(token.encode(errors="replace")).hexdigest()
        if not hmac.compare_digest(given, expected):
            return web.Response(status=401)
        return await sink.handle(request, request.raw_path)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(secrets / "certificate.pem", secrets / "key.pem")
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    host, port = address.split(":")
    web.run_app(app, host=host, port=int(port), ssl_context=tls, access_log=None)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:5]))
