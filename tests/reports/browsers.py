"""Chromium and Firefox, through the drivers on the PATH. Playwright cannot drive a Firefox that it did not build."""

import os
import shutil
from pathlib import Path

from needs import need

BROWSERS = "chromium", "firefox"


def _program(*names):
    return need(names[0], next(filter(None, map(shutil.which, names)), None))


def start(name, downloads):
    """A headless browser that saves files in this folder."""
    webdriver = need("selenium.webdriver")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = _program("chromium", "chromium-browser")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.add_argument("--disable-background-networking")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        kind = webdriver.Chrome
        service = webdriver.ChromeService(_program("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = str(Path(_program("firefox", "firefox-esr")).resolve())
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        kind = webdriver.Firefox
        service = webdriver.FirefoxService(_program("geckodriver"))
    options.add_argument("--headless")
    options.enable_bidi = True  # A window cannot be as narrow as a phone, but a viewport can.
    return kind(options=options, service=service)


def resize(browser, width):
    viewport = {"width": width, "height": 900}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)


def visit(browser, path, width=1280):
    resize(browser, width)
    browser.get(path.as_uri())
    wait_for_tables(browser)


def wait_for_tables(browser):
    """Their rows are unpacked after the page has loaded."""
    drawn = 'return [...document.querySelectorAll("[role=status]")].every(status => status.textContent)'
    need("selenium.webdriver.support.wait").WebDriverWait(browser, 30, 0.01).until(
        lambda _: browser.execute_script(drawn)
    )
