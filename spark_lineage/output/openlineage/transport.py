"""Sending one event: over HTTP, or through a client of the user's."""

import gzip
import json
import logging
import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any
from urllib.parse import SplitResult, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from spark_lineage.errors import ArgumentError, OpenLineageError
from spark_lineage.model import MASK
from spark_lineage.output.openlineage.facets import Json

Send = Callable[[Json], object]

_TRANSPORT = "OPENLINEAGE__TRANSPORT__"
_UNENCODED = "the OpenLineage collector's URL is malformed: percent-encode a password's punctuation"

# urllib3 logs each retry with the URL's query, which may hold a key.
_sending = ContextVar("spark_lineage.sending", default=False)
logging.getLogger("urllib3.connectionpool").addFilter(lambda record: not _sending.get())


class Rejected(OpenLineageError):
    """The collector works, but does not take this one event."""


def disabled() -> bool:
    return os.environ.get("OPENLINEAGE_DISABLED", "").strip().lower() == "true"


def sender(to: Any = None, **http: Any) -> Send:
    """How to send to a URL, the environment's collector (None or True), a client or a function."""
    if to is None or to is True or isinstance(to, str):
        return Http(to if isinstance(to, str) else None, **http)
    if any(base.__module__.startswith("openlineage.") for base in type(to).__mro__):
        return partial(_emit_officially, to)
    if not callable(send := getattr(to, "emit", to)):
        kind = type(to).__name__
        raise TypeError(f"OpenLineage events go to a URL, a client or a function, not {kind}")
    return send


def _emit_officially(client: Any, event: Json) -> None:
    from openlineage.client import event_v2 as official

    client.emit(
        official.RunEvent(
            eventType=official.RunState(event["eventType"]),
            eventTime=event["eventTime"],
            producer=event["producer"],
            run=official.Run(**event["run"]),
            job=official.Job(**event["job"]),
            inputs=[official.InputDataset(**dataset) for dataset in event["inputs"]],
            outputs=[official.OutputDataset(**dataset) for dataset in event["outputs"]],
        )
    )


def _setting(name: str, older: str = "") -> str:
    return (os.environ.get(_TRANSPORT + name) or os.environ.get(older, "")).strip()


class Http:
    def __init__(
        self,
        url: str | None,
        *,
        endpoint: str | None = None,
        api_key: str | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        configured = _setting("URL", "OPENLINEAGE_URL")
        address = _address(url.strip() if url else configured)
        if api_key is None and _split(configured).netloc in ("", address.netloc):  # not another's key
            api_key = _setting("AUTH__APIKEY", "OPENLINEAGE_API_KEY") or _setting("AUTH__API_KEY")
        endpoint = endpoint or _setting("ENDPOINT", "OPENLINEAGE_ENDPOINT") or "api/v1/lineage"
        ending = f"/{endpoint.strip('/')}"
        path = address.path.rstrip("/").removesuffix(ending) + ending

        self._url = address._replace(path=path).geturl()
        self._shown = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{path}"
        self._key = (api_key or "").strip()
        self._secrets = [secret for secret in (self._key, address.password, address.query) if secret]
        self._timeout = timeout or float(_setting("TIMEOUT") or 5)
        self._gzip = _setting("COMPRESSION").lower() == "gzip"
        self._session = requests.Session()
        self._session.mount(f"{address.scheme}://", _retrying(retries))

    def __call__(self, event: Json) -> None:
        body, headers = json.dumps(event).encode(), {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        if self._gzip:
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        sending = _sending.set(True)
        try:
            # A redirect would turn the POST into a GET, whose success says nothing.
            answer = self._session.post(
                self._url, body, headers=headers, timeout=self._timeout, allow_redirects=False
            )
        except (OSError, ValueError) as error:
            raise OpenLineageError(f"could not reach {self._shown}: {_cause(error)}") from None
        finally:
            _sending.reset(sending)
        if not 200 <= answer.status_code < 300:
            raise self._refusal(answer)

    def _refusal(self, answer: requests.Response) -> OpenLineageError:
        text = f"{answer.status_code} {answer.reason} {answer.text}"
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        failure = Rejected if answer.status_code in (400, 413, 422) else OpenLineageError
        return failure(f"{self._shown} answered {' '.join(text[:300].split())}")


def _address(url: str) -> SplitResult:
    if not url:
        raise ArgumentError("no OpenLineage collector: pass a URL or a client, or set OPENLINEAGE_URL")
    address = _split(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise ArgumentError(
            "an OpenLineage collector's URL must start with http:// or https:// and a host"
        )
    if "@" in address.path + address.query + address.fragment:
        raise ArgumentError(_UNENCODED)
    return address


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:  # Its message quotes the login.
        raise ArgumentError(_UNENCODED) from None


def _retrying(retries: int) -> HTTPAdapter:
    retry = Retry(
        retries,
        backoff_factor=0.3,
        allowed_methods=["POST"],
        status_forcelist=[429, 500, 502, 503, 504],
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    return HTTPAdapter(max_retries=retry)


def _cause(error: BaseException) -> str:
    """Why it failed, in the system's words: those of requests quote the URL and the headers."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and not isinstance(cause, requests.RequestException):
            return str(cause)
        cause = cause.__context__
    return type(error).__name__
