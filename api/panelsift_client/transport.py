"""Sends requests, repeats those that failed for a passing reason, and turns refusals into errors."""

import random
import time
import uuid
from typing import Any

import httpx

from panelsift_client.errors import ApiError, ClientError, UnreachableError

_PASSING = {429, 502, 503, 504}
_LONGEST_PAUSE = 60.0
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}


class Transport:
    def __init__(self, url: str, api_key: str, timeout: float, retries: int) -> None:
        self._retries = retries
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {api_key}"},
                timeout=httpx.Timeout(timeout, connect=10),
                # A site's HTTP_PROXY cannot reach this machine's loopback, and must not be sent the key and the data.
                trust_env=httpx.URL(url).host not in _LOOPBACK,
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise ClientError(f"The service's address or the key is malformed: {error}") from error

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, **options: Any) -> Any:
        return self.send(method, path, **options).json()

    def create(self, path: str, idempotency_key: str | None, **options: Any) -> Any:
        """Every attempt carries one key, so a retry after a lost answer creates nothing twice."""
        return self.json("POST", path, headers={"Idempotency-Key": idempotency_key or str(uuid.uuid4())}, **options)

    def send(self, method: str, path: str, *, stream: bool = False, **options: Any) -> httpx.Response:
        params = {name: value for name, value in options.pop("params", {}).items() if value is not None}
        attempt = 0
        while True:
            pause = 0.25 * 2**attempt * random.uniform(1, 1.5)
            try:
                request = self._http.build_request(method, path, params=params, **options)
                response = self._http.send(request, stream=stream)
            except httpx.TransportError as error:
                if attempt == self._retries or isinstance(error, httpx.UnsupportedProtocol | httpx.LocalProtocolError):
                    raise UnreachableError(f"Cannot reach the service at {self._http.base_url}: {error}") from error
            else:
                if response.is_success:
                    return response
                response.read()
                if attempt == self._retries or response.status_code not in _PASSING:
                    raise _refusal(response)
                if (asked := response.headers.get("Retry-After", "")).isdigit():
                    pause = int(asked)
            time.sleep(min(pause, _LONGEST_PAUSE))
            attempt += 1


def _refusal(response: httpx.Response) -> ApiError:
    # A proxy in front of the service answers in its own format.
    is_problem = response.headers.get("Content-Type", "").startswith("application/problem+json")
    problem = response.json() if is_problem else {"detail": response.reason_phrase}
    return ApiError(response.status_code, problem["detail"], problem.get("code"), problem.get("field"))
