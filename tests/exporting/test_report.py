"""The HTML report. The tests that use headless Chromium are skipped if it is not on the PATH."""

import json
import re
import shutil

import pytest

import remapcli
from remapcli import Project
from remapcli.exporting import report as report_module
from tests.helpers.projects import append_text, format_tsv, update_config

UNSAFE_SENTENCE = "😀 </script><img src=x onerror=alert(1)> $js gout <!-- causes tremor in <b>adults</b>"
UNSAFE_CONCEPT_NAME = '=cmd "quoted" <i>name</i>'


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory, shared_trained_directory):
    """A trained project with a report, whose corpus and lexicon contain markup."""
    directory = shutil.copytree(shared_trained_directory, tmp_path_factory.mktemp("report") / "project")
    document = {"id": "31415926", "text": UNSAFE_SENTENCE}
    append_text(directory / "corpus/pages.jsonl", json.dumps(document) + "\n")
    lexicon_path = directory / "lexicon.tsv"
    header, *term_lines = lexicon_path.read_text().splitlines(keepends=True)
    unsafe_line = format_tsv(("EX:tremor", UNSAFE_CONCEPT_NAME, "T184", "1"))
    lexicon_path.write_text(header + unsafe_line + "".join(term_lines))
    remapcli.evaluate(Project(directory))
    remapcli.report(Project(directory), min_probability=0)
    return directory


@pytest.fixture(scope="module")
def browser():
    executable_paths = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    executable_path = next(filter(None, executable_paths), None)
    if not executable_path:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def page(browser, project_directory):
    """The open report. Any script error, console message, dialog or network request fails the test."""
    unexpected_events = []

    def record_network_request(request):
        if not request.url.startswith("file:"):
            unexpected_events.append(request.url)

    with browser.new_context() as context:
        page = context.new_page()
        for event_name in ("pageerror", "console", "dialog"):
            page.on(event_name, unexpected_events.append)
        page.on("request", record_network_request)
        page.goto((project_directory / "report.html").as_uri())
        yield page
        assert unexpected_events == []


def read_embedded_data(report_path):
    match = re.search(r'type="application/json">(.*?)</script>', report_path.read_text("utf-8"))
    return json.loads(match[1])


def test_report_embeds_stage_counts_gold_metrics_errors_and_edges(project_directory):
    data = read_embedded_data(project_directory / "report.html")
    assert [name for name, _ in data["stages"]][:3] == ["corpus", "lexicon", "mentions"]
    assert [title for title, _ in data["metrics"]][1] == "annotated.tsv"
    assert data["false_alarms"] or data["misses"]
    assert len(data["edges"]) == len(remapcli.predict(Project(project_directory), min_probability=0))


def test_report_suppresses_small_ehr_counts(trained_directory):
    diagnoses_path = trained_directory / "ehr/diagnoses.csv"
    diagnoses_path.write_text("".join(diagnoses_path.read_text().splitlines(keepends=True)[:6]))
    remapcli.build_cooccurrence(Project(trained_directory))
    data = read_embedded_data(remapcli.report(Project(trained_directory)))
    counts = dict(dict(data["stages"])["cooccurrence"])
    assert counts["patients"] == counts["rows"] == "under 11"


def test_report_renders_corpus_markup_as_text_and_highlights_mentions(page):
    page.fill("#search", "onerror")
    page.locator("#edges .edge-toggle").first.click()
    blockquote = page.locator("#edges blockquote")
    assert blockquote.inner_text().startswith(UNSAFE_SENTENCE)
    assert sorted(blockquote.locator("mark").all_inner_texts()) == ["gout", "tremor"]
    assert blockquote.locator("a").get_attribute("href") == "https://pubmed.ncbi.nlm.nih.gov/31415926/"
    assert UNSAFE_CONCEPT_NAME in page.locator("#edges .edge-toggle").first.inner_text()
    assert page.locator("img, b").count() == 0


def test_report_persists_verdicts_and_saves_them_as_reviews(page, project_directory, tmp_path):
    page.fill("#search", "onerror")
    page.select_option("#relation-filter", "may_cause")
    page.locator("#edges .reject").nth(0).click()
    page.locator("#edges .accept").nth(1).click()
    page.locator("#edges .reject").nth(1).click()
    page.reload()
    with page.expect_download() as download:
        page.get_by_text("Save 2 verdicts").click()
    copied_directory = shutil.copytree(project_directory, tmp_path / "copy")
    download.value.save_as(copied_directory / "reviews.tsv")
    assert "\t\"'=cmd" in (copied_directory / "reviews.tsv").read_text()
    project = update_config(copied_directory, inputs={"reviews": "reviews.tsv"})
    edges = remapcli.predict(project, concept="tremor", min_probability=0).to_pylist()
    assert [edge["relation"] for edge in edges if "EX:gout" in (edge["head"], edge["tail"])] == ["ddx"]


@pytest.mark.parametrize("viewport_width", [360, 1400])
def test_report_fits_viewport_with_plots_and_paths(page, viewport_width):
    page.set_viewport_size({"width": viewport_width, "height": 800})
    for button in page.locator("#edges .edge-toggle").all()[:8]:
        button.click()
    assert page.locator("svg.paths").count() > 0
    assert page.locator("#plots svg, #history svg").count() == 4
    assert page.locator("html").evaluate("node => node.scrollWidth") <= viewport_width


def test_report_paginates_and_searches_ten_thousand_edges(page, project_directory, tmp_path):
    data = read_embedded_data(project_directory / "report.html")
    data["edges"] = [
        data["edges"][index % 50] | {"head": f"N{index}.", "head_name": f"n{index}."}
        for index in range(10_000)
    ]
    (tmp_path / "large.html").write_text(report_module._render_page(data), encoding="utf-8")
    page.goto((tmp_path / "large.html").as_uri())
    page.click("#next")
    assert page.inner_text("#range") == "26 to 50 of 10,000"
    assert page.locator("#edges .edge").count() == 25
    page.fill("#search", "n9999.")
    assert page.inner_text("#range") == "1 to 1 of 1"
