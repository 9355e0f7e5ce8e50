"""Launch the system's Chromium or Firefox. Both drivers turn off telemetry and updates, and DNS is disabled here."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_CHROMIUM_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "security.fileuri.strict_origin_policy": True,  # a user's default, which the driver turns off
}


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_CHROMIUM_ARGUMENTS)


class FirefoxPage:
    """Two methods of a Playwright page, on Marionette. Playwright needs its own build of Firefox, or a newer one."""

    def __init__(self, driver):
        self.driver = driver

    def goto(self, url):
        self.driver.navigate(url)

    def evaluate(self, function, *arguments):
        return self.driver.execute_script(f"return ({function})(...arguments)", arguments, sandbox=None)


@contextmanager
def launch_firefox():
    with tempfile.TemporaryDirectory() as directory:
        options = {"headless": True, "prefs": _FIREFOX_PREFERENCES, "gecko_log": str(Path(directory, "gecko.log"))}
        driver = Marionette(bin=str(Path(FIREFOX).resolve()), app="fxdesktop", port=0, workspace=directory, **options)
        try:
            driver.start_session()
            yield FirefoxPage(driver)
        finally:
            driver.cleanup()


def wait_for_element(page, selector, text=""):
    """Wait until the `page` of either browser has an element that matches `selector` and contains `text`."""
    page.evaluate(
        """async ([selector, text]) => {
            const deadline = performance.now() + 20_000;
            while (![...document.querySelectorAll(selector)].some((node) => node.textContent.includes(text))) {
                if (performance.now() > deadline) throw new Error(`No ${selector} has "${text}".`);
                await new Promise((resolve) => setTimeout(resolve, 10));
            }
        }""",
        [selector, text],
    )
