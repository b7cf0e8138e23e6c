"""Each flow in real Chromium. A console error or an outside request fails the test."""

import re

import polars as pl
import pytest
import samples
from app_client import ENDLESS, File, labelled, metric, running, sales
from playwright.sync_api import expect

import outcrop

PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=60_000)


@pytest.fixture
def page(page, client):
    """It leaves its file before that is closed, or a late request would fail."""
    yield page
    page.goto(client.url)


def settled(page, state="done"):
    page.locator(f'body[data-state="{state}"] #result:not([aria-busy])').wait_for(state="attached")


def choose(page, client, table, name="data.csv"):
    page.goto(client.url)
    content = table if isinstance(table, bytes) else table.write_csv().encode()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content})


def look_at(page, client, table):
    """Straight to the page of a file that is already scanned."""
    page.goto(client.url + File(client, table).page)
    settled(page)


def run(page, state="done"):
    page.get_by_role("button", name="Run", exact=True).click()
    settled(page, state)


def press(page, key):
    page.keyboard.press(key)
    settled(page)


def listed(page):
    return page.locator("tr[data-row]").evaluate_all("lines => lines.map(line => Number(line.dataset.row))")


def download(page, what, folder):
    with page.expect_download() as event:
        page.locator(f"#download-{what}").click()
    event.value.save_as(path := folder / event.value.suggested_filename)
    return path


def test_judging_the_example_by_keyboard_survives_a_reload_and_a_restart(page, client):
    def open_example(client):
        page.goto(client.url)
        page.get_by_role("button", name="Try the example").click()
        settled(page)

    open_example(client)
    expect(page.locator(".headline")).to_contain_text("5 outliers")
    first, second, *_ = listed(page)
    press(page, "j")
    press(page, "n")
    assert second not in listed(page) and first in listed(page)
    expect(page.locator(".headline")).to_contain_text("4 outliers")
    press(page, "u")
    expect(page.locator("tr[aria-current]")).to_have_attribute("data-row", str(second))
    press(page, "n")
    confirmed = listed(page)[0]
    press(page, "y")
    queue = listed(page)
    page.reload()
    settled(page)
    assert listed(page) == queue
    with running(client.server.workspace.verdict_folder) as restarted:
        open_example(restarted)
        assert listed(page) == queue
        page.get_by_role("button", name="Judged 2").click()
        expect(page.locator('tr [aria-pressed="true"]')).to_contain_text(["Outlier", "Normal"])
        assert listed(page) == [confirmed, second]


def test_typing_judges_nothing_and_the_charts_catch_up_with_a_click(page, client):
    look_at(page, client, labelled().drop("bad"))
    page.get_by_role("searchbox").press_sequentially("yn")
    settled(page)
    expect(page.locator("#list-judged")).to_have_text("Judged 0")
    page.get_by_role("searchbox").clear()
    before = page.locator('[data-section="scores"] .hint').first.text_content()
    page.locator('tr[aria-current] [data-verdict="false"]').click()
    expect(page.locator('[data-section="scores"] .hint').first).not_to_have_text(before)
    expect(page.locator('[data-section="scores"] .main-svg').first).to_be_visible()


def test_dropping_a_file_correcting_a_role_and_setting_a_method(page, client):
    page.goto(client.url)
    dropped = page.evaluate_handle(
        "text => { const drop = new DataTransfer(); drop.items.add(new File([text], 'a.csv')); return drop }",
        samples.mixed().write_csv(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    settled(page)
    expect(page.get_by_label("key", exact=True).locator(":checked")).to_have_text("identifier")
    page.get_by_label("weight", exact=True).last.select_option("ignored")
    page.get_by_label("Method", exact=True).select_option("LOF")
    page.locator('[name="set.lof.k"]').fill("0")
    run(page, "failed")
    expect(page.locator("#problem")).to_contain_text("k must be a whole number, at least 1")
    page.locator('[name="set.lof.k"]').fill("7")
    run(page)
    expect(page.locator(".headline")).to_contain_text("weight is ignored")
    expect(page.locator("#problem")).to_be_hidden()
    press(page, "y")  # the keys work while Run still has the focus
    expect(page.locator("#list-judged")).to_have_text("Judged 1")
    press(page, "u")

    page.reload()
    settled(page)
    expect(page.locator('[name="set.lof.k"]')).to_have_value("7")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Export").click()
    page.get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "outcrop scan a.csv --method lof --set k=7 --ignore weight"


def test_moving_the_cut(page, client):
    look_at(page, client, samples.mixed())
    automatic = page.locator("#list-flagged").text_content()
    page.get_by_label("or the top").fill("17")
    page.keyboard.press("Enter")
    expect(page.locator(".headline")).to_contain_text("17 outliers")
    page.get_by_label("Sensitivity").fill("6")
    expect(page.locator("#command")).to_have_text("outcrop scan data.csv --sensitivity 64")
    page.locator("#automatic").click()
    expect(page.locator("#command")).to_have_text("outcrop scan data.csv")
    expect(page.locator("#list-flagged")).to_have_text(automatic)


def test_watching_progress_and_cancelling(page, client):
    look_at(page, client, samples.mixed())
    page.get_by_label("Method", exact=True).select_option(ENDLESS["method"])
    for name, text in list(ENDLESS.items())[1:]:
        page.locator(f'[name="{name}"]').fill(text)
    run(page, "running")
    expect(page.locator("#stage")).to_have_text(re.compile(r"Clustering: [\d,]+ of 1,000,000,000"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#cancelled")).to_be_visible()
    assert listed(page)[0] == 7


def test_every_download(page, client, tmp_path):
    choose(page, client, samples.mixed(), "Müller list.csv")
    settled(page)
    press(page, "y")
    page.get_by_role("button", name="Export").click()
    assert pl.read_csv(download(page, "labels", tmp_path), infer_schema=False)["verdict"][7] == "1"
    page.get_by_label("Tables as").select_option(".parquet")
    page.get_by_label("Clean by").select_option("blank")
    assert pl.read_parquet(download(page, "results", tmp_path))["is_outlier"][7]
    assert pl.read_parquet(download(page, "cleaned", tmp_path))["weight"][7] is None
    assert 7 in pl.read_parquet(download(page, "changes", tmp_path))["row"]
    assert outcrop.load(download(page, "model", tmp_path)).scan(samples.mixed()).rows["is_outlier"][7]
    report = download(page, "report", tmp_path)
    assert report.name == "Müller list.report.html"
    page.goto(report.as_uri())
    expect(page.locator("tr[data-row]").first).to_contain_text("marked as an outlier")


@pytest.mark.parametrize(
    ("table", "job", "words"),
    [(metric(), "Series", "1 event"), (sales(), "Cube", "exception"), (labelled(), "Comparison", "knn")],
    ids=["series", "cube", "comparison"],
)
def test_the_other_jobs(page, client, table, job, words):
    look_at(page, client, table)
    page.get_by_text(job, exact=True).click()
    if job == "Comparison":
        page.get_by_label("Labels", exact=True).select_option("bad")
        page.get_by_role("checkbox", name="knn").check()
    run(page)
    expect(page.locator(".outcrop")).to_contain_text(words)
    expect(page.locator("#lists")).to_have_count(0)
    expect(page.locator(".outcrop :is(.main-svg, table)").first).to_be_visible()


def test_a_bad_file_is_explained_and_the_app_carries_on(page, client):
    choose(page, client, b"")
    expect(page.locator("#problem")).to_have_text("The file is empty.")
    expect(page.get_by_role("link", name="open another file")).to_be_visible()
    choose(page, client, bytes(6_000_000))
    expect(page.locator("#problem")).to_contain_text("over the limit of 5 MB")
    page.get_by_role("button", name="Close data.csv").click()
    expect(page.get_by_text("Open files")).to_have_count(0)
    choose(page, client, samples.mixed())
    settled(page)
    assert listed(page)[0] == 7


def test_users_text_stays_text(page, client):
    markup = """'"><u id=markup>x</u></script>{{7*7}}"""
    table = samples.mixed().with_columns(key=markup + pl.col("key"), colour=markup + pl.col("colour"))
    choose(page, client, table.rename({"weight": markup}), "<u id=markup>.csv")
    settled(page)
    press(page, "y")
    page.get_by_label(markup, exact=True).last.select_option("labels")
    run(page, "failed")
    page.get_by_label(markup, exact=True).last.select_option("ignored")
    run(page)
    expect(page.locator(".headline")).to_contain_text(f"{markup} is ignored")
    expect(page.locator("#markup")).to_have_count(0)
    page.get_by_role("link", name="Outcrop").click()
    expect(page.get_by_role("link", name="<u id=markup>.csv")).to_be_visible()


def test_on_a_phone_nothing_is_wider_than_the_screen(page, client):
    page.set_viewport_size(PHONE)
    choose(page, client, samples.mixed())
    settled(page)
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Method", exact=True).select_option("IQR")
    page.get_by_text("no groups").click()
    page.get_by_role("checkbox", name="member").check()
    run(page)
    expect(page.locator("#command")).to_have_text("outcrop scan data.csv --method iqr --by member")
    page.locator('tr[aria-current] [data-verdict="true"]').click()
    expect(page.locator("#list-judged")).to_have_text("Judged 1")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
