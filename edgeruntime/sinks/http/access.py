"""Who may see the camera."""

import hmac
import ipaddress
import re
from email.message import Message
from http import HTTPStatus


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(headers: Message, path: str, query_token: str, token: str | None) -> tuple[HTTPStatus, str] | None:
    """Why a request is refused, if it is."""
    host = headers.get("Host", "localhost")
    # Another site can point a name of its own at 127.0.0.1; its requests then carry that name.
    if token is None and not is_loopback(re.sub(r":[0-9]*$", "", host).strip("[]")):
        return HTTPStatus.FORBIDDEN, "without a token, this page answers only as localhost"
    origin, site = headers.get("Origin"), headers.get("Sec-Fetch-Site", "none")
    follows_link = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    if (origin and origin.partition("://")[2] != host) or (site not in ("none", "same-origin") and not follows_link):
        return HTTPStatus.FORBIDDEN, "other sites may not use this page"
    if token is not None:
        kind, _, bearer = headers.get("Authorization", "").partition(" ")
        offered = bearer.strip() if kind.lower() == "bearer" else query_token
        if not hmac.compare_digest(offered.encode(errors="replace"), token.encode()):
            return HTTPStatus.UNAUTHORIZED, "add ?token=... to the address, or send Authorization: Bearer ..."
    return None
