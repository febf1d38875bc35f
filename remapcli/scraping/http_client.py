"""An HTTP client that obeys robots.txt (RFC 9309) and limits its request rate for each host."""

import math
import time
from collections import Counter
from http import HTTPStatus
from importlib.metadata import version
from typing import NamedTuple

import httpx
from protego import Protego

from remapcli.core.settings import FetchSettings
from remapcli.readers.pages.types import MAX_PAGE_BYTES, PAGE_TOO_LARGE_MESSAGE

USER_AGENT_TOKEN = "remap"
MAX_REDIRECTS = 10
MAX_ROBOTS_BYTES = 512_000  # RFC 9309 requires a limit of at least 500 KiB.
ROBOTS_TTL_SECONDS = 24 * 3600
MAX_CRAWL_DELAY_SECONDS = 600
MAX_CONSECUTIVE_FAILURES = 3  # After that many, no further request is sent to the host.
_TRANSIENT_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class RobotsDisallowedError(Exception):
    """robots.txt disallows the URL."""


class PermanentFetchError(Exception):
    """The URL yields no page, and a retry would fail in the same way."""


class TransientFetchError(Exception):
    """The request failed, but a later retry may succeed."""


class FetchedPage(NamedTuple):
    """A successful response."""

    url: httpx.URL  # after redirects
    content_type: str
    body: bytes


class _RobotsCacheEntry(NamedTuple):
    expiry_time: float  # on the monotonic clock
    result: Protego | TransientFetchError


def parse_http_url(text: str) -> httpx.URL:
    """Parse an absolute http or https URL, and drop its fragment.

    Raises:
        PermanentFetchError: If `text` is not such a URL, or contains credentials.
    """
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and not url.userinfo and (url.port or 0) < 2**16:
            return url.copy_with(fragment=None)
    except httpx.InvalidURL, UnicodeError:
        pass
    # The message omits `text`, which may contain a password.
    raise PermanentFetchError("the line is not an http:// or https:// URL without credentials. Correct it.")


class RateLimitedClient:
    """Sends sequential GET requests, with a delay between two requests to the same host."""

    def __init__(self, client: httpx.Client, settings: FetchSettings) -> None:
        self._client = client
        self._settings = settings
        user_agent = f"{USER_AGENT_TOKEN}/{version('remapcli')}"
        if settings.contact:
            user_agent += f" ({settings.contact})"
        self._headers = {b"User-Agent": " ".join(user_agent.split()).encode()}
        self._robots_cache: dict[httpx.URL, _RobotsCacheEntry] = {}
        self._crawl_delay_by_host: dict[str, float] = {}
        self._last_request_time_by_host: dict[str, float] = {}
        self._failure_count_by_host: Counter[str] = Counter()

    def fetch_page(self, url: httpx.URL, *, is_robots_file: bool = False) -> FetchedPage:
        """Fetch `url`, and follow its redirects. Unless `is_robots_file`, check each against robots.txt.

        Raises:
            RobotsDisallowedError: If robots.txt disallows `url` or a redirect target.
            PermanentFetchError: On a client error, an invalid redirect or an oversized body.
            TransientFetchError: On a network error, a timeout, a server error or rate limiting.
        """
        for _ in range(MAX_REDIRECTS + 1):
            if not is_robots_file and not self._get_robots_rules(url).can_fetch(str(url), USER_AGENT_TOKEN):
                raise RobotsDisallowedError
            response, body = self._send_request(url, MAX_ROBOTS_BYTES if is_robots_file else MAX_PAGE_BYTES)
            if not response.has_redirect_location:
                break
            url = _resolve_redirect(url, response.headers["location"])
        else:
            raise PermanentFetchError(f"it redirects more than {MAX_REDIRECTS} times. List the final URL.")
        if not response.is_success:
            raise PermanentFetchError(
                f"the server returned HTTP {response.status_code}. Correct the URL, or delete the line."
            )
        if len(body) > MAX_PAGE_BYTES:
            raise PermanentFetchError(PAGE_TOO_LARGE_MESSAGE)
        return FetchedPage(url, response.headers.get("content-type", ""), body)

    def _get_robots_rules(self, url: httpx.URL) -> Protego:
        """Return the cached rules for the origin of `url`, or raise the cached error."""
        robots_url = url.join("/robots.txt")
        entry = self._robots_cache.get(robots_url)
        if entry is None or entry.expiry_time < time.monotonic():
            expiry_time = time.monotonic() + ROBOTS_TTL_SECONDS
            entry = _RobotsCacheEntry(expiry_time, self._fetch_robots_rules(robots_url))
            self._robots_cache[robots_url] = entry
        if isinstance(entry.result, TransientFetchError):
            raise TransientFetchError(str(entry.result))
        return entry.result

    def _fetch_robots_rules(self, robots_url: httpx.URL) -> Protego | TransientFetchError:
        """Fetch and parse robots.txt. A missing file allows every URL, and an unreachable one allows none."""
        try:
            body = self.fetch_page(robots_url, is_robots_file=True).body
        except PermanentFetchError:
            body = b""
        except TransientFetchError as error:
            return TransientFetchError(f"robots.txt cannot be read: {error}")
        if len(body) > MAX_ROBOTS_BYTES:  # A truncated last line would parse as a different rule.
            body = body[: body.rfind(b"\n") + 1]
        rules = Protego.parse(body.decode("utf-8-sig", "replace"))
        host = robots_url.host
        crawl_delay = max(rules.crawl_delay(USER_AGENT_TOKEN) or 0, self._crawl_delay_by_host.get(host, 0))
        self._crawl_delay_by_host[host] = crawl_delay
        if crawl_delay > MAX_CRAWL_DELAY_SECONDS:
            return TransientFetchError(
                f"robots.txt sets a Crawl-delay of {crawl_delay:g} s, "
                f"above the limit of {MAX_CRAWL_DELAY_SECONDS} s"
            )
        return rules

    def _send_request(self, url: httpx.URL, max_bytes: int) -> tuple[httpx.Response, bytes]:
        """Send one request, and return the response with its body. A failure counts against the host."""
        host = url.host
        if self._failure_count_by_host[host] >= MAX_CONSECUTIVE_FAILURES:
            raise TransientFetchError(
                f"{host} failed {MAX_CONSECUTIVE_FAILURES} consecutive requests, "
                "or sent HTTP 429 or Retry-After"
            )
        self._wait_for_host(host)
        self._failure_count_by_host[host] += 1  # reset below if the request succeeds
        timeout = self._settings.timeout_seconds
        deadline = time.monotonic() + timeout
        try:
            with self._client.stream("GET", url, headers=self._headers, timeout=timeout) as response:
                if _is_backoff_request(response):
                    self._failure_count_by_host[host] = MAX_CONSECUTIVE_FAILURES
                if response.is_server_error or response.status_code in _TRANSIENT_CLIENT_ERRORS:
                    raise TransientFetchError(f"the server returned HTTP {response.status_code}")
                body = self._read_body(response, max_bytes, deadline) if response.is_success else b""
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise TransientFetchError(str(error) or type(error).__name__) from None
        finally:
            self._last_request_time_by_host[host] = time.monotonic()
        self._failure_count_by_host[host] = 0
        return response, body

    def _wait_for_host(self, host: str) -> None:
        delay = max(self._settings.delay_seconds, self._crawl_delay_by_host.get(host, 0))
        next_request_time = self._last_request_time_by_host.get(host, -math.inf) + delay
        time.sleep(max(0, next_request_time - time.monotonic()))

    def _read_body(self, response: httpx.Response, max_bytes: int, deadline: float) -> bytes:
        """Read up to one chunk beyond `max_bytes`, so that the caller can detect an oversized body."""
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > max_bytes:
                break
            if time.monotonic() > deadline:
                raise TransientFetchError(
                    f"the response took longer than fetch.timeout_seconds={self._settings.timeout_seconds:g}"
                )
        return bytes(body)


def _is_backoff_request(response: httpx.Response) -> bool:
    is_rate_limited = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
    return is_rate_limited or (response.is_error and "retry-after" in response.headers)


def _resolve_redirect(url: httpx.URL, location: str) -> httpx.URL:
    try:
        return parse_http_url(str(url.join(location)))
    except PermanentFetchError, httpx.InvalidURL:
        raise PermanentFetchError(
            "it redirects to a URL that is not http or https. Delete the line."
        ) from None
