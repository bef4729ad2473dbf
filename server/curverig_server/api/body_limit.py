"""The limit on the size of each request's body."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from curverig_server.api.errors import error_response
from curverig_server.settings import Settings

_MAX_MESSAGE_BYTES = 16 << 20
_FORM_OVERHEAD = 1 << 16


class BodyLimit:
    """Refuses by the declared length before reading anything, and by count where none is declared."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, slack = self._limit(scope["method"], scope["path"])
        refusal = f"the upload is larger than the limit of {limit:,} bytes"
        if int(Headers(scope=scope).get("content-length", 0)) > limit + slack:
            return await error_response(413, refusal)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit + slack:
                raise HTTPException(413, refusal)
            return message

        await self._app(scope, counted, send)

    def _limit(self, method: str, path: str) -> tuple[int, int]:
        if method == "PUT" and path.startswith("/api/v1/leases/"):
            return self._settings.max_object_bytes, 0
        if path == "/api/v1/builds":
            return self._settings.max_firmware_bytes, _FORM_OVERHEAD
        if path == "/api/v1/captures":
            return self._settings.max_capture_bytes, _FORM_OVERHEAD
        return _MAX_MESSAGE_BYTES, 0
