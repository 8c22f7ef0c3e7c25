"""Reads request bodies, within a limit, and only after the caller is known."""

import asyncio
from typing import Any
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from sluicegate_contracts._json import holds_over, load_json

from ...app.inputs import File, checked_file, file_too_large
from ...core.base import Refusal, quoted

JSON_BYTES = 1024 * 1024
_JSON_VALUES = 10_000
_FORM_OVERHEAD = 64 * 1024
# A body takes up its account's capacity, which a client that has vanished would never give back.
_SILENT_SECONDS = 30


def most_bytes(request: Request, file_bytes: int) -> int:
    """No route reads more of this request. A body of no stated length may be that long."""
    headers = request.headers
    is_form = headers.get("content-type", "").lstrip().lower().startswith("multipart/")
    most = max(2 * file_bytes, JSON_BYTES) if is_form else JSON_BYTES
    if "transfer-encoding" in headers:
        return most
    return min(int(headers.get("content-length", "0")), most)


def _body_too_large() -> Refusal:
    return Refusal("too_large", "body_too_large", f"A body may have {JSON_BYTES:,} bytes.")


def _limited(request: Request, most: int, refusal: Refusal) -> Request:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise refusal
    seen = 0

    async def receive() -> Message:
        nonlocal seen
        try:
            async with asyncio.timeout(_SILENT_SECONDS):
                message = await request.receive()
        except TimeoutError:
            detail = f"Nothing of the body came for {_SILENT_SECONDS} seconds."
            raise Refusal("malformed", "incomplete_body", detail) from None
        seen += len(message.get("body", b""))
        if seen > most:
            raise refusal
        return message

    return Request(request.scope, receive)


async def json_object(request: Request) -> dict[str, Any]:
    """Ignores the Content-Type: only a bearer token authenticates, so no form can forge this."""
    body = await _limited(request, JSON_BYTES, _body_too_large()).body()
    if holds_over(_JSON_VALUES, body):
        raise Refusal("too_large", "body_too_large", f"A body may hold {_JSON_VALUES:,} values.")
    try:
        value = load_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Refusal(
            "malformed", "invalid_json", f"The body is not valid JSON: {error}."
        ) from None
    if not isinstance(value, dict):
        raise Refusal("invalid", "invalid_request", "The body must be a JSON object.")
    return value


def _broken_form(detail: str) -> Refusal:
    return Refusal("malformed", "invalid_multipart", f"The multipart body is broken. {detail}")


def _boundary(request: Request) -> bytes:
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != b"multipart/form-data":
        raise Refusal("wrong_media_type", "not_multipart", "Send the file as multipart/form-data.")
    if not options.get(b"boundary"):
        raise _broken_form("The Content-Type names no boundary.")
    return options[b"boundary"]


async def _parts(
    request: Request, most: int, too_large: Refusal, max_files: int, max_field: int
) -> list[tuple[str, str | File]]:
    boundary = _boundary(request)
    limited = _limited(request, most + _FORM_OVERHEAD, too_large)
    # The form parser silently drops an unfinished part, which could be the audience.
    if b"--%s--" % boundary not in await limited.body():
        raise _broken_form("It has no closing boundary.")
    try:
        async with limited.form(
            max_files=max_files, max_fields=16, max_part_size=max_field
        ) as form:
            return [
                (name, v if isinstance(v, str) else File(v.filename or "", await v.read()))
                for name, v in form.multi_items()
            ]
    except HTTPException as error:
        raise _broken_form(error.detail) from None
    except (FormParserError, ValueError, LookupError):
        raise _broken_form("A part's headers cannot be read.") from None


async def file_and_fields(request: Request, most: int) -> tuple[bytes, dict[str, str]]:
    """The part named `file`, and the text fields with the file's name under `file`."""
    file = None
    fields: dict[str, str] = {}
    for name, value in await _parts(request, most, file_too_large(most), 1, 4_096):
        if name in fields:
            raise Refusal("invalid", "invalid_request", f"{quoted(name)} is given twice.")
        if isinstance(value, str):
            fields[name] = value
        elif name == "file":
            file = checked_file(value, most)
            fields[name] = file.name
    if file is None:
        raise Refusal("invalid", "file_missing", "The form needs a file in a part named `file`.")
    return file.content, fields


async def files_and_fields(
    request: Request, most: int, max_files: int
) -> tuple[list[File], list[tuple[str, str]]]:
    """A browser's form, whose files may together be twice the limit. None is checked yet."""
    detail = f"The files of one form may together have {2 * most:,} bytes. Send fewer at a time."
    too_large = Refusal("too_large", "body_too_large", detail)
    parts = await _parts(request, 2 * most, too_large, max_files, JSON_BYTES)
    # A file field that was left alone is sent as an empty file with no name.
    files = [value for _, value in parts if isinstance(value, File) and any(value)]
    return files, [(name, value) for name, value in parts if isinstance(value, str)]


async def form_fields(request: Request) -> list[tuple[str, str]]:
    body = await _limited(request, JSON_BYTES, _body_too_large()).body()
    try:
        return parse_qsl(body.decode(), True, errors="strict", max_num_fields=2_000)
    except ValueError:
        detail = "The form is not UTF-8, or has over 2,000 fields."
        raise Refusal("malformed", "invalid_form", detail) from None
