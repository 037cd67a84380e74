"""Headless Chromium, which can reach no network."""

import os

from support.harness import tool, unavailable

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self, directory):
        try:
            from selenium import webdriver
            from selenium.webdriver.chrome.service import Service
        except ImportError:
            unavailable("python3-selenium is not installed")

        options = webdriver.ChromeOptions()
        options.binary_location = tool("chromium")
        # Chromium does not start as root with its sandbox.
        for flag in [
            *FLAGS,
            f"--user-data-dir={directory}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(tool("chromedriver")), options=options)

    def open(self, path, width=1200, height=900, scheme="light", scale=1):
        screen = dict(width=width, height=height, deviceScaleFactor=scale, mobile=False)
        colours = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", colours)
        self.driver.get(path.as_uri())
        return self

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector, text=None):
        found = "[...document.querySelectorAll(arguments[0])]"
        test = "(e) => arguments[1] === null || e.textContent === arguments[1]"
        element = self.evaluate(f"{found}.find({test})", selector, text)
        assert element, f"no {selector} with the text {text}"
        return element

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector
        )

    def rows(self, selector):
        """The cells of the first table inside the selected element."""
        rows = "[...document.querySelector(arguments[0] + ' tbody').rows]"
        return self.evaluate(f"{rows}.map((r) => [...r.cells].map((c) => c.textContent))", selector)

    def drag(self, selector, start, end):
        """With the mouse, between two parts of the element's width."""
        box = self.evaluate("arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        for kind, part in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            place = dict(x=box["left"] + 1 + part * (box["width"] - 2), y=box["top"] + 10)
            event = dict(type=kind, button="left", clickCount=1, **place)
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def complaints(self):
        """Errors in scripts, and whatever the page's policy has refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
