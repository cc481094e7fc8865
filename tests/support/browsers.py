"""Headless Chromium and Firefox without network use, for the report's tests and its benchmark."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.support.wait import WebDriverWait

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
_CHROMIUM_ARGUMENTS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
_FIREFOX_PREFERENCES: dict[str, int] = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


def is_installed(name: str) -> bool:
    """Return whether the browser `name` and its WebDriver are on PATH."""
    return all(map(shutil.which, PROGRAMS[name]))


def start_browser(name: str, download_directory: Path) -> WebDriver:
    """Start the browser `name`. Without explicit paths, Selenium would download it."""
    browser, driver = map(shutil.which, PROGRAMS[name])
    if not (browser and driver):
        raise SystemExit(f"This needs {' and '.join(PROGRAMS[name])} on PATH.")
    if name == "chromium":
        return _start_chromium(browser, driver, str(download_directory))
    return _start_firefox(browser, driver, str(download_directory))


def _start_chromium(browser_path: str, driver_path: str, download_directory: str) -> WebDriver:
    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    options.enable_bidi = True
    for argument in _CHROMIUM_ARGUMENTS.split():
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": download_directory})
    return webdriver.Chrome(options, webdriver.ChromeService(driver_path))


def _start_firefox(browser_path: str, driver_path: str, download_directory: str) -> WebDriver:
    options = webdriver.FirefoxOptions()
    options.binary_location = browser_path
    options.enable_bidi = True
    options.add_argument("--headless")
    for preference, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(preference, value)
    options.set_preference("browser.download.dir", download_directory)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver_path))


def wait_until_rendered(browser: WebDriver, timeout: float = 30) -> None:
    """Wait until the report has rendered the view that its URL names."""
    script = """
        const done = arguments[0], main = document.querySelector("main");
        requestAnimationFrame(() => setTimeout(() => done(main.ariaBusy === "false")));
    """
    WebDriverWait(browser, timeout, 0.01).until(lambda _: browser.execute_async_script(script))
