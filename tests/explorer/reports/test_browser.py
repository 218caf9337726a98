"""The HTML report in headless Chromium."""

import shutil

import pytest

from explorer.reports import write_study_report

sync_api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser, written):
    """It fails the test on any console message, script error or request for another file."""
    page, address = browser.new_page(offline=True), (written / "report.html").as_uri()
    messages, requests = [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert messages == []
    assert requests == [address]


def sorted_by(page, heading):
    page.locator("details:has(#candidates)").evaluate("section => { section.open = true; }")
    button = page.locator("#candidates").get_by_role("button", name=heading).first
    button.click()
    return button.evaluate(
        "b => [...b.closest('table').tBodies[0].rows].map(row => row.cells[b.parentNode.cellIndex].textContent)"
    )


def test_a_heading_sorts_by_number_and_then_in_reverse(page):
    rising = [float(text.replace(",", "")) for text in sorted_by(page, "Predicted latency")]
    assert len(rising) == 300
    assert rising == sorted(rising)
    assert rising[0] < 1 < 1000 < rising[-1]
    assert [float(text.replace(",", "")) for text in sorted_by(page, "Predicted latency")] == rising[::-1]


def test_empty_cells_stay_last_both_ways(page):
    times = ["0.200", "0.210", "0.220", "0.230", "0.240", "0.300", "5.00"]
    assert sorted_by(page, "Measured")[:8] == [*times, "–"]
    assert sorted_by(page, "Measured")[:8] == [*reversed(times), "–"]


def test_names_sort_with_their_numbers_in_order(page, odd_names):
    names = sorted_by(page, "Design")
    assert set(odd_names) <= set(names)
    sizes = [int(name.split("=")[1].split(",")[0]) for name in names if name.startswith("fasta:")]
    assert sizes == sorted(sizes)
    assert sizes[-1] > 10000


@pytest.mark.parametrize("width", [320, 390, 1280])
def test_the_page_never_scrolls_sideways(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => { each.open = true; })")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_answers_and_the_figures_are_on_the_first_screen(browser, three_spaces, tmp_path):
    write_study_report(three_spaces, tmp_path)
    page = browser.new_page(offline=True, viewport={"width": 1200, "height": 900})
    page.goto((tmp_path / "report.html").as_uri())
    card = page.locator(".card").first.bounding_box()
    assert card["y"] + card["height"] <= 900
    assert page.locator("#attacks").is_visible() and not page.locator("#candidates").is_visible()
