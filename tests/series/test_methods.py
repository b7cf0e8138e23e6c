"""Discords and table methods on series, their evaluation, and the command."""

import json

import numpy as np
import polars as pl
import pytest
from made_series import hourly, quiet, with_fault

import outcrop
from outcrop.cli import main
from outcrop.jobs.series.representations import study_case
from outcrop.kernels.matrix_profile import matrix_profile


def test_discords_give_the_profile_by_row():
    values, truth = with_fault("shape", count=2_000)
    found = outcrop.scan_series(hourly(values).reverse(), method="discords", window=48)
    distances, neighbours = matrix_profile(values, 48)
    rows = found.rows.reverse()
    np.testing.assert_array_equal(rows["distance"][:-47], distances)
    np.testing.assert_array_equal(rows["neighbour"][:-47], 1_999 - neighbours)
    assert rows["distance"][-47:].is_null().all()
    assert outcrop.evaluate(found, truth[::-1]).events_found == len(found.events) == 1
    assert f"{distances.max():.2f} from their best match" in found.events["reason"].item()


def test_discords_take_the_season_as_their_window():
    found = outcrop.scan_series(quiet("daily", 2_000), method="discords")
    assert found.notes == ["Used windows of 24 points."] and found.events.is_empty()


def test_the_five_cases():
    values = np.array([10.0, 20, 50, 0])
    found = [study_case("v", values, f"case{case}").values[0] for case in range(1, 6)]
    wanted = [values, [10, 0, 30, 20], [19.8, 19.6, 19, 20], [9.6, 19.6, 49.6, 0.4], [0.2, 0, 0.6, 0.4]]
    np.testing.assert_allclose(found, wanted, atol=1e-12)


def test_residuals_show_a_table_method_what_values_hide():
    values, truth = with_fault("spike")
    rule = outcrop.methods.ZScore(p=5)
    assert outcrop.scan_series(values, method=rule).rows["is_outlier"].to_list() == truth.tolist()
    on_values = outcrop.scan_series(values, method=rule, representation="values")
    assert on_values.events.is_empty()
    assert on_values.rows["score"].equals(outcrop.scan(values, method=rule).rows["score"])


@pytest.mark.parametrize("method", ["knn", "default"])
def test_windows_show_a_table_method_an_odd_shape(method):
    values, truth = with_fault("shape", count=1_500)
    found = outcrop.scan_series(values, method=method, representation="windows", window=8, top=20)
    assert outcrop.evaluate(found, truth).average_precision > 0.8
    assert "is odd in the 8 points from" in found.events["reason"][0]


def test_series_with_cuts_of_their_own_share_one_scale():
    values, truth = with_fault("spike")
    data = pl.concat([hourly(values, host="a"), hourly(1e4 * quiet("daily", 4_000), host="b")])
    found = outcrop.scan_series(data, by="host", method="discords", window=12)
    alone = outcrop.scan_series(hourly(values), method="discords", window=12)
    assert found.cut == 0 and found.rows["is_outlier"][: len(truth)].equals(alone.rows["is_outlier"])


def test_events_are_counted_and_points_are_not_adjusted():
    values, truth = quiet("noise", 1_000), np.zeros(1_000, int)
    values[[105, 500]] += 20
    truth[100:110] = truth[800:805] = 1
    judged = outcrop.evaluate(outcrop.scan_series(values), truth)
    assert (judged.events_labelled, judged.events_found, judged.false_alarms) == (2, 1, 1)
    assert judged.confusion.rows() == [("outlier", 1, 14), ("normal", 1, 984)]
    assert (judged.precision, judged.recall, judged.accuracy) == (0.5, 1 / 15, 0.985)


def test_labels_that_the_scan_saw_are_refused():
    found = outcrop.scan_series(hourly(quiet("noise", 200), mark=np.arange(200) % 2))
    with pytest.raises(outcrop.InputError, match="saw the labels"):
        outcrop.evaluate(found, "mark")


def test_the_command(tmp_path, capsys):
    values, truth = with_fault("spike")
    hourly(values.round(2), mark=truth * 1, host="[red]a").write_csv(file := str(tmp_path / "a.csv"))
    out = tmp_path / "out.csv"
    assert (
        main(["series", file, "--by", "host", "--truth", "mark", "--out", str(out), "--fail-on-outliers"])
        == 1
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "1 event." in printed and "[red]a contextual" in printed and "false alarms 0" in printed
    assert pl.read_csv(out)["is_outlier"].to_list() == truth.tolist()
    assert (
        main(
            [
                "series",
                file,
                "--value",
                "value",
                "--method",
                "discords",
                "--window",
                "24",
                "--top",
                "1",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["events"][0]["rule"] == "discord"
    assert main(["series", file, "--method", "discords", "--set", "k=3"]) == 2
    assert "--window" in capsys.readouterr().err
