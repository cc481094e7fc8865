"""Drives a report in a browser as a user does: by headings, labels and button text."""

from urllib.parse import urlencode

import pandas as pd
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.support import browsers, wait_until

READ_CELLS_SCRIPT = (
    "return [...arguments[0].querySelectorAll('tr')].map(r => [...r.cells].map(c => c.innerText))"
)


class PageDriver:
    """Records the page's network requests in `requests`, and its console output in `errors`."""

    def __init__(self, browser, download_directory):
        self.browser = browser
        self.download_directory = download_directory
        self.requests, self.errors = [], []
        browser.network.add_event_handler("before_request_sent", self.requests.append)
        browser.script.add_console_message_handler(self.errors.append)
        browser.script.add_javascript_error_handler(self.errors.append)
        # Chromium reports a content security policy violation to none of the handlers above.
        browser.script.pin(
            "() => addEventListener('securitypolicyviolation', e => console.error(e.blockedURI))"
        )

    def open_report(self, path, **route):
        """Load the report at `path`, with the parameters `route` as its URL fragment."""
        self.browser.get("about:blank")
        self.browser.get(f"{path.as_uri()}#{urlencode(route)}")
        self.wait_until_rendered()

    def wait_until_rendered(self):
        browsers.wait_until_rendered(self.browser)

    def select_one(self, selector):
        return self.browser.find_element("css selector", selector)

    def select_all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def open_link(self, text):
        self.browser.find_element("link text", text).send_keys(Keys.ENTER)
        self.wait_until_rendered()

    def find_table(self, title=None):
        """Return the table element with this `title`, or the first one if `title` is None."""
        return next(
            table
            for table in self.select_all(".table")
            if title in (None, table.find_element("class name", "title").text)
        )

    def read_rows(self, table):
        """Return the visible text of the element `table` as a DataFrame."""
        headings, *rows = self.browser.execute_script(READ_CELLS_SCRIPT, table)
        # A cell with a reason spans the score columns. It is assigned to the last column.
        rows = [[*row[:-1], *[""] * (len(headings) - len(row)), row[-1]] for row in rows]
        return pd.DataFrame(rows, columns=[heading.strip() for heading in headings])

    def find_control(self, parent, label):
        return parent.find_element("xpath", f".//label[text()='{label}']/*")

    def fill_control(self, parent, label, text):
        control = self.find_control(parent, label)
        if control.tag_name == "select":
            Select(control).select_by_visible_text(text)
        else:
            control.send_keys(Keys.CONTROL, "a")
            control.send_keys(Keys.BACKSPACE, text)

    def press_button(self, parent, text):
        """Activate the button with this `text` by keyboard."""
        parent.find_element("xpath", f".//button[.='{text}']").send_keys(Keys.ENTER)

    def download_file(self, parent, button_text, suffix):
        """Press a button, and return the path of the `suffix` file that it downloads."""
        for path in self.download_directory.iterdir():
            path.unlink()
        self.press_button(parent, button_text)

        def find_download():
            paths = list(self.download_directory.iterdir())
            if len(paths) == 1 and paths[0].suffix == suffix and paths[0].stat().st_size:
                return paths[0]
            return None

        return wait_until(find_download, 30)

    def read_clipboard(self):
        """Return the clipboard's text, by pasting it into the page's text area."""
        text_area = self.select_one("textarea")
        text_area.clear()
        text_area.send_keys(Keys.CONTROL, "v")
        return text_area.get_property("value")
