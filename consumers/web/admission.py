"""What every request passes through."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import posts
from .access import Access
from .assets import POLICY

_HEADERS = {
    "Content-Security-Policy": (
        f"{POLICY}; script-src 'self'; style-src 'self'; connect-src 'self';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Admission:
    """Lets in the requests that ``Access`` takes, and gives every answer the same headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = scope["method"] == "POST"

        async def receive_body() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def send_answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            elif unread and not message.get("more_body"):
                # Hanging up on a client that is still sending would keep it from reading why.
                await send({**message, "more_body": True})
                while unread:
                    await receive_body()
                message = {"type": "http.response.body"}
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive_body, send_answer)

    def _refusal(self, scope: Scope) -> Response | None:
        access, headers = self._access, Headers(scope=scope)
        host, credentials = headers.get("host", "").lower(), headers.get("authorization", "")
        if not access.takes_host(host):
            return _refuse("on loopback, the Host must be localhost or its address")
        if (scope["method"], scope["path"]) != ("POST", posts.PATH):
            scope["may_read"] = access.takes_credentials(credentials)
            if scope["may_read"] or scope["path"] == "/healthz":
                return None
            text = "give the token as a bearer token, or as the password of any user"
            return _refuse(text, 'Basic realm="streameval"')
        if access.writing == "off":
            flags = "--http-write or --http-write-token-file"
            return _refuse(f"writing is off: start the service with {flags}")
        if not access.takes_credentials(credentials, to_write=True):
            return _refuse("give the token in --http-write-token-file as a bearer token", "Bearer")
        own = f"http://{host}", f"https://{host}"
        if headers.get("origin", own[0]).lower() not in own:
            return _refuse("a page of another Origin may not send events")
        return None


def _refuse(text: str, challenge: str | None = None) -> Response:
    if challenge is None:
        return PlainTextResponse(f"{text}\n", 403)
    return PlainTextResponse(f"{text}\n", 401, {"WWW-Authenticate": challenge})
