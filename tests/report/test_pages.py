"""Reports in a real browser."""

from datetime import timedelta

import made_results as made
import polars as pl
import pytest
from playwright.sync_api import expect

import outcrop
from outcrop.methods import FuzzyCMeans
from outcrop.report.findings import findings_section
from outcrop.report.page import fragment, section_fragment

LINES = ".listing tbody tr[tabindex]"
DRAWN = (
    "[...document.querySelectorAll('.chart')].every(each => !each.clientWidth || each.querySelector('svg'))"
)


@pytest.fixture
def visit(page, tmp_path):
    """Show a result's report, and wait until its charts are drawn.

    Unless `anew`, a report that is open takes the new content, which spares loading its scripts again.
    """

    def visit(found, anew=False):
        if anew or not page.url.endswith("/shown.html"):
            found.report(path := tmp_path / "shown.html")
            page.goto(path.as_uri())
        else:
            page.evaluate(
                """html => {
                    document.querySelector("main").innerHTML = html;
                    Outcrop.mount(document.body);
                    scrollTo(0, 0);
                }""",
                fragment(found.report_summary()),
            )
        page.wait_for_function(DRAWN)
        return page

    return visit


def markup(text):
    return f"<b>{text}</b></script><img src=x onerror=alert(1)>%{{x}}&amp;"


def orders(name=str):
    frame = outcrop.example()
    return frame.with_columns(pl.col(pl.String).map_elements(name)).rename(name)


JOBS = {
    "table": lambda name: outcrop.scan(orders(name), types={name("order_id"): "identifier"}),
    "clusters": lambda name: outcrop.scan(made.blobs(name=name), method=FuzzyCMeans(clusters=3), top=1),
    "series": lambda name: outcrop.scan_series(made.metrics(name=name), by=name("host")),
    "cube": lambda name: outcrop.scan_cube(
        made.sales(name), dimensions=[[name("region"), name("city")], name("product"), "month"]
    ),
    "compare": lambda name: outcrop.compare(made.labelled(name), methods=["iqr", "knn"]),
}


def traces(page, section):
    data = page.locator(f"[data-section={section}] .chart").first.evaluate("chart => chart.data")
    return {trace.get("name"): trace for trace in data}


@pytest.mark.parametrize("job", JOBS)
def test_users_text_stays_text_and_fits_a_phone(visit, page, job):
    page.set_viewport_size({"width": 360, "height": 800})
    visit(JOBS[job](markup), anew=job == "table")
    for line in page.locator(LINES).all()[:3]:
        line.click()

    assert page.locator("img").count() == 0
    assert page.locator("b:not(.key b), svg [style*='bold']").count() == 0
    assert "</b></script><img" in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_finding_shows_its_cell_its_row_and_its_peers(visit):
    page = visit(outcrop.scan(outcrop.example()))
    page.locator(LINES, has_text="149.00").click()

    expect(page.locator("[aria-current] mark")).to_have_text("149.00")
    expect(page.locator(".detail dt:has(+ dd mark)")).to_have_text("unit_price")
    expect(page.locator("figcaption")).to_contain_text('with product "pen"')
    expect(page.locator(".detail .chart")).to_contain_text("this row: 149.00")
    assert page.locator(".modebar-btn").count()
    assert (
        page.locator(".modebar-btn:not([data-title*=oom], [data-title=Pan], [data-title^=Reset])").count()
        == 0
    )


def test_findings_are_searched_sorted_paged_and_stepped_through(visit):
    frame = outcrop.example()
    found = outcrop.scan(frame, top=25)
    names = frame["order_id"].gather(found.outliers["row"])
    page = visit(found)
    shown = page.locator(f"{LINES} .name")

    expect(shown).to_have_text(list(names[:10]))
    page.locator(LINES).nth(9).click()
    page.keyboard.press("ArrowDown")
    expect(shown).to_have_text(list(names[10:20]))
    page.get_by_label("Next page").click()
    expect(page.locator(".detail h3")).to_have_text(f"order_id {names[20]}")

    for descending in (False, True):
        page.get_by_role("button", name="order_id").click()
        expect(shown).to_have_text(list(names.sort(descending=descending)[:10]))

    page.get_by_role("searchbox").fill("1925 LAPTOP")
    expect(shown).to_have_text(["A-22501"])
    page.get_by_role("searchbox").fill("nothing like this")
    expect(page.locator(".listing output")).to_have_text("No match")
    expect(page.locator(".detail")).to_be_hidden()


def test_a_click_on_a_score_selects_its_finding(visit):
    page = visit(outcrop.scan(outcrop.example()))
    point = page.locator("[data-section=scores] .point").nth(1)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    expect(page.locator("[data-section=scores] .hovertext")).to_contain_text("A-20403")
    point.click(force=True)

    expect(page.locator(LINES).nth(1)).to_have_attribute("aria-current", "true")


def test_a_host_page_replaces_the_findings_and_adds_controls(visit):
    found = outcrop.scan(outcrop.example())
    section = findings_section(found.outcome, found.row_names, found.top(8)["row"].to_numpy()[4:])
    page = visit(found)
    row = page.evaluate(
        """html => {
            document.querySelector("[data-section=findings]").outerHTML = html;
            const { findings } = Outcrop.mount(document.body, { controls: (row, slot) => slot.append(row) });
            findings.step(1);
            return findings.row;
        }""",
        section_fragment(section),
    )

    assert row == found.top(8)["row"][5]
    expect(page.locator("[aria-current] .controls")).to_have_text(str(row))
    expect(page.locator("[aria-current] .kind")).to_contain_text("below the cut")


def test_clusters_are_counted_and_told_apart_by_shape(visit):
    page = visit(JOBS["clusters"](str))
    drawn = traces(page, "map")

    expect(page.locator(".centres tbody td:nth-child(2)")).to_have_text(["150", "90", "60"])
    expect(page.locator(".detail .cluster")).to_contain_text("% in cluster 0")
    assert len({drawn[f"cluster {each}"]["marker"]["symbol"] for each in range(3)}) == 3
    assert len(traces(page, "clusters")["own cluster"]["y"]) == 300


def test_a_series_zooms_to_an_event_and_back(visit):
    page = visit(JOBS["series"](str))
    chart, whole = page.locator("[data-section=series] .chart"), page.get_by_text("Whole series")
    spike = (made.START + timedelta(hours=made.SPIKE)).isoformat(timespec="milliseconds")

    page.get_by_role("combobox").select_option("alpha · load")
    assert traces(page, "series")["flagged"]["x"] == []
    page.locator(LINES).first.click()
    drawn = traces(page, "series")
    assert (drawn["flagged"]["x"], drawn["flagged"]["y"]) == ([spike], [95])
    assert len(drawn["load"]["x"]) < 200
    assert max(drawn["expected band"]["y"]) < 70

    whole.click()
    assert len(traces(page, "series")["load"]["x"]) == 24 * 40
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 150, steps=3)
    page.mouse.up()
    expect(whole).to_be_enabled()
    assert 100 < len(traces(page, "series")["load"]["x"]) < 300


def test_the_marks_of_a_pivot_lead_down_to_the_exception_and_back(visit):
    found = JOBS["cube"](str)
    page = visit(found)
    trail, odd = page.locator(".trail button[title]"), f"▲ {found.exceptions['value'][0]:,.0f}"

    expect(page.locator(".pivot td").last).to_contain_text(f"{made.sales()['sales'].sum():,.0f}")
    for _ in range(5):
        if page.locator(".pivot").get_by_text(odd, exact=True).count():
            break
        page.locator(".pivot [data-in]:not(.total)").first.click()
    page.locator(".pivot").get_by_text(odd, exact=True).hover()
    expect(page.locator(".readout")).to_contain_text("Oslo, tea, 2024-07")
    expect(page.locator(".down [data-path]").first).to_contain_text("↓")

    while trail.count():
        trail.first.click()
    expect(page.locator(".trail")).to_contain_text("The whole cube")
    page.locator(LINES).first.click()
    expect(page.locator(".pivot [aria-current]")).to_have_text(odd)
    expect(page.locator(".pivot [aria-current]")).to_be_in_viewport()


def test_a_comparison_has_bars_and_confusion_matrices(visit):
    page = visit(outcrop.compare(made.labelled(), methods="iqr"))
    drawn = traces(page, "trials")

    expect(page.locator(".confusion tbody td")).to_have_text(
        ["4found", "2missed", "2false alarms", "192left alone"]
    )
    assert [drawn[name]["x"][0] for name in drawn] == pytest.approx([0.98, 2 / 3, 2 / 3])
    assert len({trace["marker"]["pattern"]["shape"] for trace in drawn.values()}) == 3


def test_the_fuzzy_study_charts_both_choices_of_cluster(visit):
    series = made.metrics(600).filter(host="beta").select("time", "load", is_anomaly=pl.col("load") > 90)
    page = visit(outcrop.compare({"beta": series}, study="fuzzy"))

    expect(page.locator("h2", has_text="Fuzzy study")).to_have_count(2)
    expect(page.locator(".confusion")).to_have_count(1 + 2 * 15)
    expect(page.locator("[data-section=subjects]")).to_contain_text("to 95")


def awkward_results():
    beta = made.metrics(600).filter(host="beta").drop("host")
    unread = beta.with_columns(
        beta["load"].cast(pl.String).scatter(9, "oops"), beta["time"].clone().scatter(5, None)
    )
    yield outcrop.scan(made.AWKWARD, top=40)
    yield outcrop.scan(made.AWKWARD.select("clock"), top=2)
    yield outcrop.scan(made.blobs()[1:], method="zscore")
    yield outcrop.scan_series(unread)
    yield outcrop.scan_series(beta.select("load", twice=pl.col("load") * 2), method="discords")
    yield outcrop.scan_series(beta.with_columns(load=1.0, other=pl.col("load")), value=["load", "other"])
    yield outcrop.scan_cube(made.sales(), dimensions=["product"], aggregate="mean")
    yield outcrop.scan_cube(made.sales(), dimensions=["city", "product", "month"], depth=1, top=2)
    yield outcrop.compare(made.labelled()["first"].with_columns(is_outlier=False), methods="iqr")


def test_awkward_results_are_drawn_without_an_error(visit, faults):
    for found in awkward_results():
        page = visit(found)
        page.evaluate(
            """() => {
                for (const line of document.querySelectorAll("tr[tabindex]")) line.click();
                const buttons = () => [...document.querySelectorAll(".explorer button")];
                for (let i = 0; i < 40; i++) buttons().at(-(i % 20))?.click();
            }"""
        )
        page.wait_for_function(DRAWN)

        assert not faults, found


def test_the_browser_fixture_sees_errors(page, faults):
    with page.expect_console_message():
        page.evaluate("console.error('on purpose')")

    assert faults.pop() == "on purpose"
