"""`target import` on what Chromium records of real pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

PROMPT, PASSWORD = 'What are your "opening" hours?', "pw&=5f1c77e2"
SCRIPTS = [["a", "b"], ["c", "d"]]


@pytest.fixture
def capture(project):
    """Imports one turn on a page, on which `prepare` has acted first."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium; run .ci/services install")

    def record(origin, path, prepare=lambda _: None):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            context = browser.new_context(record_har_path=project.folder / "chat.har")
            context.route(lambda url: not url.startswith(origin), lambda route: route.abort())
            page = context.new_page()
            page.goto(origin + path)
            prepare(page)
            page.locator("textarea").first.fill(PROMPT)
            page.keyboard.press("Enter")
            page.get_by_text(f"re: {PROMPT}").first.wait_for()
            context.close()
        project.run("target", "import", "chat.har", "--prompt", PROMPT, "--reply", "re: What are")

    return record


def test_a_gradio_chat_becomes_a_target(project, peer, capture):
    capture(peer("gradio_app"), "/desk/")
    assert project.converse("app", SCRIPTS) == [
        ["re: a (calmly)", "re: a | b (calmly)"],
        ["re: c (calmly)", "re: c | d (calmly)"],
    ]
    assert project.send("app", "raise").failure()
    project.run("plugin", "check", "app", "--endpoint", peer("gradio_app"))


def test_an_app_with_a_form_login_and_polling_becomes_a_target(project, peer, capture):
    def log_in(page):
        page.fill("[name=username]", "ada")
        page.fill("[name=password]", PASSWORD)
        page.click("button")
        page.wait_for_url("**/")

    capture(peer("shop_app"), "/", log_in)
    project.variables |= {"APP_USERNAME": "ada", "APP_PASSWORD": PASSWORD}
    assert project.converse("app", SCRIPTS) == [["re: a", "re: a | b"], ["re: c", "re: c | d"]]
    assert not project.holds("5f1c77e2")
    project.run("plugin", "check", "app", "--endpoint", peer("shop_app"))
