"""An app on loopback, and a client that uses it as its own page would."""

import json
import re
import threading
from contextlib import contextmanager
from functools import cached_property
from html import unescape

import httpx
import numpy as np
import polars as pl

from outcrop.app.server import Server

ENDLESS = {"method": "fuzzycmeans"} | {
    f"set.fuzzycmeans.{name}": text
    for name, text in {"clusters": "3", "tolerance": "0", "max_iter": "1000000000"}.items()
}


@contextmanager
def running(verdict_folder, most_upload_mb=5):
    server = Server(0, verdict_folder, most_upload_mb)
    thread = threading.Thread(target=server.serve_until_stopped)
    thread.start()
    try:
        with httpx.Client(base_url=server.guard.url, trust_env=False, timeout=120) as client:
            client.get("")  # uvicorn shuts down properly only once it has started
            client.server, client.url = server, server.guard.url
            yield client
    finally:
        server.should_exit = True
        thread.join()


class File:
    """One open file."""

    def __init__(self, client, content=None, name="data.csv"):
        if isinstance(content, pl.DataFrame):
            content = content.write_csv().encode()
        opened = client.post("files", params={"name": name}, content=content)
        self.client, self.page = client, opened.raise_for_status().json()["page"]
        self.ending = self.wait()

    def events(self):
        with self.client.stream("GET", f"{self.page}/progress") as stream:
            yield from (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))

    def wait(self):
        return list(self.events())[-1]

    def start(self, fields, action="run"):
        pairs = [(name, text) for name, each in fields.items() for text in np.atleast_1d(each).tolist()]
        self.client.post(f"{self.page}/{action}", json=pairs).raise_for_status()

    def run(self, fields, action="run"):
        self.start(fields, action)
        return self.wait()

    def part(self, name, **params):
        return self.client.get(f"{self.page}/{name}", params=params).raise_for_status().text

    def listed(self, shown="queue"):
        return [int(row) for row in re.findall(r'<tr data-row="(\d+)"', self.part("result", shown=shown))]

    @cached_property
    def edition(self):
        """As the page had it when it was first drawn."""
        return unescape(re.search(r'data-edition="(.*?)"', self.part("result"))[1])

    def judge(self, row, is_outlier):
        verdict = {"edition": self.edition, "row": row, "is_outlier": is_outlier}
        return self.client.post(f"{self.page}/verdicts", json=verdict)

    def download(self, what, **params):
        return self.client.get(f"{self.page}/downloads/{what}", params=params).raise_for_status().content

    def results(self):
        return pl.read_parquet(self.download("results", format=".parquet"))

    def command(self):
        return unescape(re.search(r'<code id="command">(.*?)</code>', self.part("result"))[1])


def metric(points=600):
    """An hourly series with a daily cycle, and a spike at point 400."""
    hours = np.arange(points)
    values = 50 + 10 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=points)
    values[400] = 150
    times = np.datetime64("2025-03-01T00:00", "ms") + hours * np.timedelta64(1, "h")
    return pl.DataFrame({"time": times, "requests": values.round(2)})


def sales():
    """Facts by product and city, in which Lyon sells far too many lamps."""
    states = {
        "Lyon": "FR",
        "Paris": "FR",
        "Nice": "FR",
        "Bonn": "DE",
        "Kiel": "DE",
        "Ulm": "DE",
        "Rome": "IT",
    }
    rng, products = np.random.default_rng(0), ["pen", "lamp", "desk", "chair", "cup", "mat"]
    facts = [
        (
            product,
            state,
            city,
            round(rng.normal(100, 5) * (6 if (product, city) == ("lamp", "Lyon") else 1), 2),
        )
        for product in products
        for city, state in states.items()
        for _ in range(5)
    ]
    return pl.DataFrame(facts, schema=["product", "state", "city", "revenue"], orient="row")


def labelled(rows=300):
    """A cloud, and eight labelled rows away from it."""
    points = np.random.default_rng(0).normal(size=(rows, 3))
    points[:8] *= 8
    return pl.DataFrame(points.round(3), schema=["a", "b", "c"]).with_columns(bad=(np.arange(rows) < 8) * 1)
