"""Reads the trace view as a user sees it."""

import re
from urllib.parse import parse_qsl

from viewing.browsing import settle, visit

_PIXELS = """(canvas, y) => {
    const { data } = canvas.getContext("2d").getImageData(0, Math.floor(y * canvas.height), canvas.width, 1);
    return Array.from({ length: canvas.width }, (_, x) => `rgb(${data.slice(4 * x, 4 * x + 3).join(", ")})`);
}"""
_LEGEND = """lines => lines.map(line => [
    line.querySelector("button").title,
    getComputedStyle(line.querySelector("i")).backgroundColor,
    line.cells[1].textContent,
    line.cells[2].textContent,
])"""
_ADDRESS = "new Promise(done => setTimeout(() => done(location.hash.slice(1)), 160))"
_SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


class Timeline:
    """Places on a canvas are shares of its width and height."""

    def __init__(self, page, address, state=""):
        self.page = visit(page, address, f"view=trace&{state}")

    def _legend(self):
        return self.page.eval_on_selector_all(".trace-statistics tr:has(button)", _LEGEND)

    @property
    def colours(self):
        return {name: colour for name, colour, _, _ in self._legend()}

    @property
    def seconds(self):
        times = {name: time.replace(",", "").split() for name, _, time, _ in self._legend()}
        return {name: float(number) * _SECONDS[unit] for name, (number, unit) in times.items()}

    @property
    def shares(self):
        return {name: float(share.strip("<%")) / 100 for name, _, _, share in self._legend()}

    @property
    def notes(self):
        return self.page.text_content(".trace-notes")

    @property
    def row_count(self):
        return int(re.search(r"of ([\d,]+) row", self.page.text_content(".trace-statistics h2"))[1].replace(",", ""))

    @property
    def stack(self):
        """Innermost first."""
        buttons = self.page.locator(".trace-stack li > button:first-of-type")
        return [button.get_attribute("title") for button in buttons.all()]

    @property
    def address(self):
        """It follows the page by a timer, which runs before this longer one."""
        return dict(parse_qsl(self.page.evaluate(_ADDRESS)))

    def pixels(self, y, canvas="rows"):
        return self.page.eval_on_selector(f".trace-{canvas}", _PIXELS, y)

    def pixel(self, x, y, canvas="rows"):
        line = self.pixels(y, canvas)
        return line[int(x * len(line))]

    def names(self, y, *places, canvas="rows"):
        """What the legend calls the colours at some places."""
        name_of = {colour: name for name, colour in reversed(self.colours.items())}
        return [name_of.get(self.pixel(x, y, canvas)) for x in places]

    def _on_screen(self, x, y):
        box = self.page.locator(".trace-rows").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def hover(self, x, y):
        self.page.mouse.move(*self._on_screen(x, y))
        return self.page.text_content(".trace-tip")

    def click(self, x, y):
        self.page.mouse.click(*self._on_screen(x, y))
        settle(self.page)

    def drag(self, start, end):
        self.page.mouse.move(*self._on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self._on_screen(*end), steps=2)
        self.page.mouse.up()
        settle(self.page)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            settle(self.page)

    def type(self, box, text):
        self.page.get_by_label(box, exact=True).fill(text)
        settle(self.page)
