import io
import os

import numpy as np
import pytest
from browsing import open_browser, resize, settled, until
from PIL import Image

import paribus as pb


@pytest.fixture(scope="session")
def chromium():
    driver = open_browser()
    if driver is None:
        reason = "needs `chromium` and `chromedriver` on the PATH, so the pages were not tested in a browser"
        (pytest.fail if os.environ.get("PARIBUS_REQUIRE_BROWSER") else pytest.skip)(reason)
    yield driver
    driver.quit()


@pytest.fixture
def browser(chromium):
    """After the test, the page must have logged no error but a request that was refused."""
    yield chromium
    chromium.get("about:blank")
    resize(chromium, 1440, 1000)
    chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "", "features": []})
    assert not [each["message"] for each in chromium.get_log("browser") if each["source"] != "network"]


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    browser.get("about:blank")
    for each in page.explorers:
        each.stop()


class Page:
    """The explorer in the browser. Elements go by their ids, and each action waits for its answers."""

    def __init__(self, browser):
        self.browser, self.explorers = browser, []

    def explore(self, model, *boxes, **options):
        self.explorers.append(pb.explore(model, *boxes, browser=False, **{"replicates": 8, "seed": 1, **options}))
        self.open(self.explorers[-1].url)
        return self.explorers[-1]

    def open(self, address):
        self.browser.get(address)
        settled(self.browser)

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def until(self, condition):
        return until(self.browser, condition)

    def text(self, name):
        return " ".join(self[name].text.split())

    def set(self, name, value, event="change", wait=True):
        script = (
            "const [e, value, name] = arguments; e.value = value; e.dispatchEvent(new Event(name, {bubbles: true}))"
        )
        self.browser.execute_script(script, self[name], value, event)
        if wait:
            settled(self.browser)

    def slide(self, name, value):
        self.set(name, value, "input")

    def click(self, name):
        self[name].click()
        settled(self.browser)

    def write(self, box, words):
        self.set(box, words, "input")
        self.click("apply")

    def click_at(self, name, across, down):
        """In pixels from the element's corner."""
        from selenium.webdriver import ActionChains

        size = self[name].size
        offset = round(across - size["width"] / 2), round(down - size["height"] / 2)
        ActionChains(self.browser, 0).move_to_element_with_offset(self[name], *offset).click().perform()
        settled(self.browser)

    def counts(self, world):
        words = self.text(f"key-{world}").replace(":", "").split()
        return dict(zip(words[::2], (int(each.replace(",", "")) for each in words[1::2]), strict=True))

    def pixels(self, world):
        return np.asarray(Image.open(io.BytesIO(self[f"world-{world}"].screenshot_as_png)).convert("RGB")).astype(int)

    def where(self, world, colour):
        """The `(down, across)` of each pixel of about that colour."""
        return np.argwhere(np.abs(self.pixels(world) - colour).max(axis=2) < 25)

    def stale(self):
        """What each card that is out of date says about it."""
        cards = self.browser.find_elements("css selector", ".card.stale:not([hidden])")
        return {each.get_attribute("id"): each.find_element("class name", "status").text for each in cards}

    def errors(self):
        """The boxes under which an error shows."""
        return [place for place in ("do", "against", "params", "page") if self[f"{place}-error"].is_displayed()]


@pytest.fixture(scope="session")
def markup():
    """A model whose levels, and whose comment, look like HTML and like a formula."""
    return pb.Model("""
        # <b>Not bold</b> & </pre><script>document.title = "ran"</script>
        param n = 50
        param steps = 6
        param risk = 0.3
        state[0] = "$\\\\frac$"
        state: "$\\\\frac$" -> "<script>" with probability risk
        state: "<script>" -> "<img src=x onerror=document.title='ran'>" after 2
        outcome hit = ever(state[t] == "<script>")
    """)
