"""The explorer in headless Chromium, against a real server."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from docembed import Index

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(
    not BROWSER and not os.environ.get("DOCEMBED_NEEDS_BROWSER"), reason="there is no Chromium on the PATH"
)
MARKUP = '</script><img src=x onerror="document.title=1"><!-- 😀 &amp;'
LONG_ROW = {"id": "long", "text": "Plain filler.\n" * 900 + "A wombat (at last).\n", "tags": ["a", "b"]}
COMMAND = [sys.executable, "-m", "docembed"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory, factbook):
    markup_row = {"id": MARKUP, "title": MARKUP, "topic": MARKUP, "text": f"{MARKUP} quokka on an island"}
    path = tmp_path_factory.mktemp("index")
    Index.build(path, [*factbook[:300], markup_row, LONG_ROW], train_words=True, epochs=3).close()
    return path


@pytest.fixture(scope="module")
def token_url(index_directory):
    with subprocess.Popen(
        [*COMMAND, "serve", "-i", index_directory, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        yield re.search(r"http\S+", server.stderr.readline())[0]
        server.terminate()


@pytest.fixture(scope="module")
def server_url(token_url):
    return token_url.partition("?")[0]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER or "chromium")


@pytest.fixture
def page(browser, token_url, server_url):
    """A page that must raise no error, and send requests only to the server."""
    with browser.new_context() as context:
        new_page, errors = context.new_page(), []
        new_page.on("pageerror", errors.append)
        new_page.on(
            "console", lambda message: "Content Security" in message.text and errors.append(message.text)
        )
        new_page.on(
            "request",
            lambda request: (
                request.url.startswith((server_url, "file:", "data:")) or errors.append(request.url)
            ),
        )
        new_page.goto(token_url)
        yield new_page
        assert not errors


def test_token_leaves_address_and_is_stored_for_this_origin_only(page, server_url):
    expect(page.get_by_text("Type to search")).to_be_visible()
    assert page.url == server_url
    assert not page.context.cookies()
    assert [state["origin"] + "/" for state in page.context.storage_state()["origins"]] == [server_url]
    second_tab = page.context.new_page()
    second_tab.goto(f"{server_url}#q=desert")
    expect(second_tab.locator(".hits b").first).to_be_visible()


def test_page_without_token_asks_for_it(browser, server_url):
    with browser.new_context() as context:
        page = context.new_page()
        assert page.goto(f"{server_url}#q=desert").status == 401
        expect(page.get_by_role("alert")).to_contain_text("Open the address with the token")


def test_token_works_with_blocked_storage(browser, token_url):
    with browser.new_context() as context:
        context.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw Error(); } })")
        page = context.new_page()
        page.goto(f"{token_url}#q=desert")
        expect(page.locator(".hits b").first).to_be_visible()


def test_keyboard_search_open_and_back(page):
    expect(page.get_by_text("Type to search")).to_be_visible()
    page.keyboard.type("deforest")
    expect(page.locator("#primary mark").first).to_have_text("deforestation")
    title = page.locator("#primary .hits b").first.inner_text()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("article h2")).to_have_text(title)
    expect(page.locator(".near .shared").first).to_be_visible()
    page.reload()
    expect(page.locator("article mark").first).to_have_text("deforestation")
    page.go_back()
    expect(page.locator("#side")).to_be_hidden()
    expect(page.get_by_label("Query")).to_have_value("deforest")


def test_long_document_opens_at_passage(page, server_url):
    page.goto(f"{server_url}#q=wombat&doc=long")
    expect(page.locator("article mark")).to_be_in_viewport()
    expect(page.locator("article dd a")).to_have_text(["a", "b"])


def test_filters_modes_and_errors(page, server_url):
    page.goto(f"{server_url}#q=desert&mode=keyword")
    expect(page.get_by_label("Mode")).to_have_value("keyword")
    page.get_by_label("Add a filter").fill("topic=climate")
    page.keyboard.press("Enter")
    expect(page.locator(".hits b").filter(has_not_text="Climate")).to_have_count(0)
    expect(page.locator(".hits b").first).to_contain_text("Climate")
    page.get_by_label("Add a filter").fill("nonsense")
    page.keyboard.press("Enter")
    expect(page.locator("#filter:invalid")).to_have_value("nonsense")
    page.get_by_label("Add a filter").fill("topic>x")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("needs a number or a date")
    page.get_by_label("Remove topic>x").click()
    page.get_by_label("Query").fill("zzzz")
    expect(page.locator("#primary")).to_contain_text("No word of the query")


def test_similar_text_words_and_model_views(page, factbook):
    page.get_by_role("link", name="Like a text").click()
    page.get_by_label("Text to compare").fill(factbook[5]["text"])
    expect(page.locator(".hits b").first).to_have_text(factbook[5]["title"])
    page.get_by_role("link", name="Words", exact=True).click()
    page.get_by_role("searchbox", name="Words").fill("north - south + west")
    expect(page.locator(".words li")).to_have_count(15)
    page.get_by_role("link", name="Model").click()
    expect(page.locator("svg circle")).to_have_count(3)


def test_map_hover_click_zoom_and_color(page, server_url):
    page.goto(f"{server_url}#view=map&q=quokka&mode=keyword")
    canvas = page.locator("canvas")
    expect(canvas).to_have_attribute("data-lit", "1")
    page.wait_for_function("() => map.width > 0")
    x, y = page.evaluate("() => map.placeOf(map.lit[0])")
    canvas.hover(position={"x": x, "y": y})
    expect(page.locator(".tip b")).to_have_text(MARKUP)
    canvas.click(position={"x": x, "y": y})
    expect(page.locator("article h2")).to_have_text(MARKUP)
    canvas.press("+")
    expect(canvas).to_have_attribute("data-zoom", "1.40")
    page.get_by_label("Colour by").select_option("topic")
    expect(page.locator(".legend")).to_contain_text("Climate")
    assert "colour=topic" in page.url


def test_map_pans_and_zooms_at_pointer(page, server_url):
    page.goto(f"{server_url}#view=map")
    page.wait_for_function("() => document.querySelector('canvas') && map.width > 0")
    box = page.locator("canvas").bounding_box()
    x, y = map(round, page.evaluate("() => map.placeOf(0)"))
    page.mouse.move(box["x"] + x, box["y"] + y)
    page.mouse.down()
    page.mouse.move(box["x"] + x + 12, box["y"] + y - 7, steps=3)
    page.mouse.up()
    page.mouse.wheel(0, -500)
    expect(page.locator("canvas")).not_to_have_attribute("data-zoom", "1.00")
    assert page.evaluate("() => map.placeOf(0)") == pytest.approx([x + 12, y - 7], abs=3)
    assert "doc=" not in page.url


def test_markup_is_escaped(page):
    page.get_by_label("Query").fill("quokka")
    expect(page.locator("#primary mark").first).to_have_text("quokka")
    page.locator(".hits a").first.click()
    expect(page.locator("article .text")).to_contain_text(MARKUP)
    expect(page.locator("article dd").last).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


def test_exported_map_works_offline(page, index_directory, tmp_path):
    subprocess.run(
        [*COMMAND, "map", "-i", index_directory, "-o", tmp_path / "map.html", "--with-text", "--with-ids"],
        check=True,
    )
    page.goto((tmp_path / "map.html").as_uri())
    page.get_by_label("Find").fill("quokka")
    page.keyboard.press("Enter")
    expect(page.locator("article h2")).to_have_text(MARKUP)
    expect(page.locator("article dd").first).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    "state", ["q=desert&doc=ag-climate", "view=map&q=desert", "view=words&words=sea", "view=model"]
)
def test_narrow_viewport_in_dark_mode(page, server_url, state):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server_url}#{state}")
    expect(page.locator("article, canvas, .words, .model").first).to_be_visible()
    assert page.evaluate(
        "() => [...document.querySelectorAll('html, main > *')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")


def test_index_update_appears_without_restart(page, index_directory):
    page.get_by_label("Query").fill("numbat")
    expect(page.locator("#primary")).to_contain_text("No hits")
    with Index.open(index_directory) as index:
        index.add([{"id": "new", "text": "A numbat lives in the forest."}])
    expect(page.locator(".hits b").first).to_have_text("new")
