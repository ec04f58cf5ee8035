"""Tells whoever starts the service how to reach its console."""

import sys
import threading
import webbrowser
from contextlib import closing
from ipaddress import ip_address
from urllib.parse import urlsplit

from panelsift_store.settings import Settings


def announce_console(url: str, settings: Settings, key: str, open_browser: bool) -> None:
    """A service that others can reach prints a link that signs in only to a terminal, never into a log."""
    from panelsift_api.console.pages.sign_in import sign_in_link
    from panelsift_store.sessions import TICKET_SECONDS
    from panelsift_store.store import Store

    address = ip_address(urlsplit(url).hostname or "")
    if address.is_unspecified:
        url = f"http://{'127.0.0.1' if address.version == 4 else '[::1]'}:{urlsplit(url).port}"
    with closing(Store(settings, connections=1)) as store:
        if address.is_loopback or sys.stdout.isatty():
            link = sign_in_link(url, store, key)
            print(f"Open the console: {link}", flush=True)
            print(f"The link signs you in once, within {TICKET_SECONDS // 60} minutes.", flush=True)
        if open_browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[sign_in_link(url, store, key)], daemon=True).start()
