"""Signing in with a key or a link, and signing out."""

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from panelsift_api import cookies
from panelsift_api.access import identify
from panelsift_api.bodies import LimitedRequest
from panelsift_api.console.visit import render
from panelsift_store import sessions
from panelsift_store.store import Store

router = APIRouter()


def sign_in_link(url: str, store: Store, key: str) -> str:
    """An address that signs a browser in with `key`. It does not hold the key, and works once."""
    return f"{url}/sign-in?ticket={sessions.new_ticket(store, key)}"


@router.get("/sign-in")
async def console_follow_link(request: Request, ticket: str = "") -> Response:
    token = await to_thread.run_sync(sessions.redeem_ticket, request.app.state.store, ticket) if ticket else None
    if ticket and token is None and await identify(request) is None:
        return await render(request, "sign_in.html", link_is_spent=True)
    response = RedirectResponse("/", 303)
    if token:
        cookies.keep_session(request, response, token)
    return response


@router.post("/sign-in")
async def console_sign_in(request: Request) -> Response:
    cookies.refuse_cross_site(request)
    store = request.app.state.store
    # Anyone may send this, so it gets far less room than other bodies.
    sent = await LimitedRequest(
        request, store.settings.model_copy(update={"max_json_bytes": 4096}), "max_json_bytes"
    ).json()
    key = str(sent.get("key", "")).strip() if isinstance(sent, dict) else ""
    if (token := await to_thread.run_sync(sessions.start_session, store, key)) is None:
        raise HTTPException(401, "This key is unknown, or has been revoked.", {"WWW-Authenticate": "Bearer"})
    response = Response(status_code=204)
    cookies.keep_session(request, response, token)
    return response


@router.post("/sign-out")
def console_sign_out(request: Request) -> Response:
    response = Response(status_code=204)
    if token := cookies.session_token(request):
        sessions.end_session(request.app.state.store, token)
        cookies.forget_session(request, response)
    return response
