"""Chromium without a screen, for the tests, the benchmark and the README's picture."""

import os
import shutil

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage"
)


def open_browser(width=1440, height=1000, scale=1):
    """A Selenium driver, or None if there is no browser. Nothing is downloaded."""
    binary = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    driver = shutil.which("chromedriver")
    if not binary or not driver:
        return None
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses root
    for flag in [*_FLAGS.split(), *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
    resize(browser, width, height, scale)
    return browser


def resize(browser, width, height, scale=1):
    size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def until(browser, condition, seconds=120):
    """Wait for a JavaScript expression to hold, and give its value. `$` finds an element by its id."""
    from selenium.webdriver.support.wait import WebDriverWait

    script = f"const $ = (id) => document.getElementById(id); return {condition}"
    return WebDriverWait(browser, seconds, 0.03).until(lambda each: each.execute_script(script), condition)


def settled(browser):
    """Wait until the explorer has answered all that it was asked."""
    until(browser, "$('structure')?.ariaBusy && !document.querySelector('[aria-busy=true]')")
