"""The cookie that holds a browser's session, and the guard against requests that another site makes it send."""

from fastapi import HTTPException, Request, Response

from panelsift_store.sessions import SESSION_SECONDS

# No form or link can send a header, and a browser lets another origin's script do so only if we agree, by CORS.
GUARD = {"X-Requested-With": "panelsift"}


def refuse_cross_site(request: Request) -> None:
    if request.method not in ("GET", "HEAD") and any(request.headers.get(name) != GUARD[name] for name in GUARD):
        raise HTTPException(403, "Only the console's own pages may send this. From a program, use a key.")


def session_token(request: Request) -> str | None:
    if token := request.cookies.get(_name(request)):
        refuse_cross_site(request)
    return token


def keep_session(request: Request, response: Response, token: str) -> None:
    # Behind a proxy that ends TLS, only the browser knows that the page came over HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(_name(request), token, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")


def forget_session(request: Request, response: Response) -> None:
    response.delete_cookie(_name(request))


def _name(request: Request) -> str:
    """A browser shares cookies between the ports of a host, so two services would sign each other out."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"panelsift_session_{port}" if port.isdecimal() else "panelsift_session"
