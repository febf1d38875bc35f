import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

import pytest

import remapcli
from remapcli.core.errors import RemapError
from remapcli.scraping import http_client
from tests.helpers.projects import format_lexicon, read_table_rows

GOUT_PAGE = '<h1>Gout</h1><h2>Causes</h2><ul><li><a href="/obesity">Obesity</a></ul>'


@pytest.fixture
def start_server(monkeypatch):
    """Start a local HTTP server. The response for a path is a page's text, or (status, headers, body)."""
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    def start_site(responses):
        site = SimpleNamespace(responses=responses, request_paths=[], request_times=[], user_agents=set())

        class RequestHandler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.request_paths.append(self.path)
                site.request_times.append(time.monotonic())
                site.user_agents.add(self.headers["User-Agent"])
                response = responses.get(self.path, (404, {}, b""))
                if isinstance(response, str):
                    response = (200, {}, response.encode())
                status, headers, body = response
                headers = {"Content-Type": "text/html", "Content-Length": len(body), **headers}
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site.url = f"http://127.0.0.1:{server.server_port}"
        return site

    yield start_site
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def scrape_urls(make_project):
    """Scrape a URL list, and return the project. A line that starts with "/" is a path on `site`."""

    def run_scrape(site, *lines, skip_bad=False, **fetch_settings):
        urls = "".join(f"{site.url if line.startswith('/') else ''}{line}\n" for line in lines)
        project = make_project(
            lexicon=format_lexicon("gout", "obesity", "ménière"),
            urls=urls,
            fetch={"delay_seconds": 0} | fetch_settings,
        )
        project = remapcli.Project(project.root, skip_bad=skip_bad)
        remapcli.scrape_triplets(project)
        return project

    return run_scrape


def make_redirect(location):
    return 302, {"Location": location}, b""


def test_fetch_requests_only_listed_urls_and_each_once(start_server, scrape_urls):
    site = start_server({"/a": GOUT_PAGE, "/b": GOUT_PAGE})
    project = scrape_urls(site, "# a comment", "/a", "", "/a#causes", contact="me@example.org")
    assert read_table_rows(project, "scraped", "head", "tail", "source", "page") == [
        ("obesity", "gout", site.url.removeprefix("http://"), f"{site.url}/a")
    ]
    assert all(agent.startswith("remap/") and "me@example.org" in agent for agent in site.user_agents)
    assert len(read_table_rows(scrape_urls(site, "/a", "/b"), "scraped")) == 2
    shutil.rmtree(project.root / "cache")
    shutil.rmtree(project.artifacts_directory / "scraped")
    assert len(read_table_rows(scrape_urls(site, "/a", "/b"), "scraped")) == 2
    assert site.request_paths == ["/robots.txt", "/a", "/robots.txt", "/b"]


def test_fetch_obeys_robots_txt_at_each_redirect(start_server, scrape_urls):
    other_site = start_server({"/robots.txt": "User-agent: *\nDisallow: /"})
    robots_txt = "User-agent: *\nDisallow: /\n\nUser-agent: Remap\nDisallow: /private\nAllow: /private/open"
    site = start_server(
        {
            "/robots.txt": make_redirect("/rules"),
            "/rules": robots_txt,
            "/private/open": GOUT_PAGE,
            "/in": make_redirect("/private/b"),
            "/out": make_redirect(f"{other_site.url}/a"),
            "/old": make_redirect("/private/open"),
        }
    )
    project = scrape_urls(site, "/private/a", "/in", "/out", "/old")
    assert read_table_rows(project, "fetched", "status") == [*["forbidden by robots.txt"] * 3, "fetched"]
    assert site.request_paths == ["/robots.txt", "/rules", "/in", "/out", "/old", "/private/open"]
    assert other_site.request_paths == ["/robots.txt"]


@pytest.mark.parametrize(
    ("robots_txt", "delay_seconds"), [("", 0.2), ("User-agent: *\nCrawl-delay: 0.2", 0.01)]
)
def test_fetch_delays_requests_to_same_host(start_server, scrape_urls, robots_txt, delay_seconds):
    site = start_server({"/robots.txt": robots_txt, "/a": make_redirect("/b"), "/b": GOUT_PAGE})
    scrape_urls(site, "/a", delay_seconds=delay_seconds)
    assert [later - earlier >= 0.2 for earlier, later in pairwise(site.request_times)] == [True, True]


@pytest.mark.parametrize(
    ("failing_path", "error_response", "expected_requests"),
    [
        ("/robots.txt", (503, {}, b""), ["/robots.txt"]),
        ("/a", (429, {}, b""), ["/robots.txt", "/a"]),
        ("/a", (500, {}, b""), ["/robots.txt", "/a", "/b"]),
        ("/a", (200, {"Content-Length": 99}, b"<p>cut"), ["/robots.txt", "/a", "/b"]),
    ],
)
def test_fetch_retries_transient_error_on_next_run(
    start_server, scrape_urls, failing_path, error_response, expected_requests
):
    valid_responses = {"/robots.txt": "", "/a": GOUT_PAGE, "/b": GOUT_PAGE}
    site = start_server(valid_responses | {failing_path: error_response})
    with pytest.raises(RemapError, match=r"urls\.tsv, line 1: .*again later"):
        scrape_urls(site, "/a", "/b", skip_bad=True)
    assert site.request_paths == expected_requests
    site.responses.update(valid_responses)
    assert len(read_table_rows(scrape_urls(site, "/a", "/b"), "scraped")) == 2
    assert site.request_paths.count("/b") == 1


@pytest.mark.parametrize(
    ("url", "expected_message"),
    [
        ("/missing", "returned HTTP 404"),
        ("/loop", "redirects more than"),
        ("/file-redirect", "not http or https"),
        ("/large", "larger than"),
        ("/image", "image/png"),
        ("file:page.html", "not an http"),
    ],
)
def test_fetch_raises_on_permanent_error_unless_skipped(
    start_server, scrape_urls, monkeypatch, url, expected_message
):
    monkeypatch.setattr(http_client, "MAX_PAGE_BYTES", 1000)
    site = start_server(
        {
            "/a": GOUT_PAGE,
            "/loop": make_redirect("/loop"),
            "/file-redirect": make_redirect("file:///page.html"),
            "/large": "x" * 2000,
            "/image": (200, {"Content-Type": "image/png"}, b"x"),
        }
    )
    with pytest.raises(RemapError, match=f"line 2: .*{expected_message}"):
        scrape_urls(site, "/a", url)
    project = scrape_urls(site, "/a", url, skip_bad=True)
    assert read_table_rows(project, "skipped", "line") == [2]
    assert read_table_rows(project, "scraped", "head") == ["obesity"]


def test_fetch_takes_format_and_charset_from_content_type(start_server, scrape_urls):
    latin1_page = GOUT_PAGE.replace("Gout", "Ménière").encode("latin-1")
    site = start_server(
        {
            "/a": (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, latin1_page),
            "/w?title=Gout": (200, {"Content-Type": "text/x-wiki"}, b"== Causes ==\n* [[Obesity]]"),
        }
    )
    project = scrape_urls(site, "/a", "/w?title=Gout")
    assert read_table_rows(project, "scraped", "tail") == ["ménière", "gout"]
