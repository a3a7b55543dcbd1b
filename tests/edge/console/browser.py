"""Chromium and Firefox as they are shipped, worked through WebDriver by mouse, fingers and keys."""

import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest

webdriver = pytest.importorskip("selenium.webdriver")

from selenium.webdriver.common.actions.action_builder import ActionBuilder  # noqa: E402
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin  # noqa: E402

Keys = webdriver.Keys
PATIENCE = 90  # seconds, in which `run` may have to compile its kernels
_PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
_WATCH_ERRORS = """window.failures = [];
addEventListener("error", (event) => failures.push(event.message));
addEventListener("unhandledrejection", (event) => failures.push(`${event.reason}`));
addEventListener("securitypolicyviolation", (event) => failures.push(event.blockedURI));"""


def launched(name, downloads):
    """Neither can look up a name, so nothing leaves the machine."""
    browser, driver = map(shutil.which, _PROGRAMS[name])
    if not (browser and driver):
        pytest.skip(f"{' or '.join(_PROGRAMS[name])} is not installed")
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        wishes = {"network.dns.disabled": True, "browser.download.folderList": 2, "fission.autostart": False}
        for wish in (wishes | {"browser.download.dir": str(downloads)}).items():
            options.set_preference(*wish)
        options.binary_location = browser
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    options = webdriver.ChromeOptions()
    flags = ["--headless", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.binary_location = browser
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def eventually(read, wanted=bool):
    """What `read` gives, once it equals `wanted`, or passes it if that is a function."""
    passes, deadline = (
        wanted if callable(wanted) else lambda value: value == wanted,
        time.monotonic() + PATIENCE,
    )
    while not passes(value := read()):
        assert time.monotonic() < deadline, f"it stays {value!r}"
        time.sleep(0.05)
    return value


class Page:
    """The console's page. Elements are named by CSS selectors, and points are from an element's middle."""

    def __init__(self, driver, downloads):
        self.driver, self._downloads = driver, downloads
        self.run = driver.execute_script

    def open(self, console):
        self.address = re.search(r"http://\S+", console.stdout.readline())[0]
        self.reload()

    def reload(self):
        assert not self.run("return window.failures")
        self.driver.get(self.address)
        self.run(_WATCH_ERRORS)

    def resize(self, width, height):
        self.driver.set_window_size(width, height)
        inner = self.run("return [innerWidth, innerHeight]")
        self.driver.set_window_size(2 * width - inner[0], 2 * height - inner[1])
        eventually(lambda: self.run("return [innerWidth, innerHeight]"), [width, height])

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements("css selector", selector))[0]

    def each(self, selector, expression="it.textContent"):
        return self.run(
            f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector
        )

    def shows(self, selector, text):
        """Waits for a visible element with that text."""
        read = 'it.checkVisibility() ? (it.matches("input") ? it.value : it.textContent) : ""'
        return eventually(lambda: "\n".join(self.each(selector, read) or ()), lambda shown: text in shown)

    def lacks(self, selector):
        eventually(lambda: any(self.each(selector, "it.checkVisibility()")), False)

    def box(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def click(self, selector):
        self.find(selector).click()

    def fill(self, selector, *text):
        self.find(selector).send_keys(Keys.CONTROL, "a")
        self.press(*text)

    def choose(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

    def press(self, *keys):
        webdriver.ActionChains(self.driver, 0).send_keys(*keys).perform()

    def mouse(self, selector, right=0, down=0):
        """Actions that start with the mouse at that point."""
        return webdriver.ActionChains(self.driver, 0).move_to_element_with_offset(
            self.find(selector), right, down
        )

    def wheel(self, selector, pixels, times=1):
        actions = webdriver.ActionChains(self.driver, 0)
        for _ in range(times):
            actions.scroll_from_origin(ScrollOrigin.from_element(self.find(selector)), 0, pixels)
        actions.perform()

    def touch(self, selector, *paths):
        """A finger for each path of points. One point is a tap."""
        actions, element = ActionBuilder(self.driver), self.find(selector)
        for number, (first, *rest) in enumerate(paths or [[(0, 0)]]):
            finger = actions.add_pointer_input("touch", f"finger {number}")
            finger.create_pointer_move(0, *first, origin=element)
            finger.create_pointer_down(button=0)
            for point in rest:
                finger.create_pointer_move(30, *point, origin=element)
            finger.create_pointer_up(0)
        actions.perform()

    def place(self, right=0, down=0):
        """The x and y that the map gives under the mouse, after any latitude and longitude."""
        self.run("document.getElementById('cursor').value = ''")
        self.mouse("#map", right + 1, down).move_by_offset(-1, 0).perform()
        self.shows("#cursor", "x ")
        self.settle()
        return [float(each) for each in re.findall(r"-?[\d.]+", self.each("#cursor")[0])]

    def settle(self):
        """Until what has been asked of the console has been answered, and drawn."""
        self.driver.execute_async_script(
            "fetch('timeline').then(() => fetch('timeline')).then(() => requestAnimationFrame(arguments[0]))"
        )

    def share(self, canvas, condition):
        """Of the canvas's pixels, whose `r`, `g` and `b`, and the `next` one's red, meet the condition."""
        return self.run(f"""const canvas = document.querySelector("{canvas}"), {{width, height}} = canvas;
            const {{data}} = canvas.getContext("2d").getImageData(0, 0, width, height);
            let count = 0;
            for (let at = 0; at < data.length; at += 4) {{
              const r = data[at], g = data[at + 1], b = data[at + 2], next = data[at + 4];
              count += {condition};
            }}
            return count / (width * height);""")

    def draws(self, canvas):
        eventually(lambda: self.share(canvas, "r > 50"), lambda share: share > 0.05)

    @contextmanager
    def new_tab(self, opening):
        (home,) = self.driver.window_handles
        opening()
        (tab,) = eventually(lambda: set(self.driver.window_handles) - {home})
        self.driver.switch_to.window(tab)
        try:
            eventually(lambda: (self.driver.current_url or "").startswith(self.address))
            yield
        finally:
            self.driver.close()
            self.driver.switch_to.window(home)

    def export(self):
        for earlier in self._downloads.iterdir():
            earlier.unlink()
        self.click("#export")
        return eventually(lambda: b"".join(each.read_bytes() for each in self._downloads.glob("*.csv")))
