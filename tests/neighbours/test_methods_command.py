"""Listing and choosing methods on the command line."""

import json

from samples import mixed

from outcrop.cli import main
from outcrop.methods.base import METHODS


def test_every_method_is_listed_with_its_settings(capsys):
    assert main(["methods"]) == 0

    words = capsys.readouterr().out.replace(",", " ").replace(")", " ").split()
    assert {*METHODS, "k=20", "sample=256"} <= set(words)


def test_one_method_is_explained_in_full(capsys):
    assert main(["methods", "KNN"]) == 0

    assert "nested_loop" in capsys.readouterr().out


def test_the_list_as_json(capsys):
    main(["methods", "lof", "--json"])

    [method] = json.loads(capsys.readouterr().out)
    assert {each["name"]: each["default"] for each in method["settings"]} == {
        "metric": "euclidean",
        "scale": "robust",
        "k": 20,
    }


def test_an_unknown_method_gets_a_suggestion(capsys):
    assert main(["methods", "loff"]) == 2
    assert 'Did you mean "lof"' in capsys.readouterr().err


def test_a_scan_takes_a_method_and_its_settings(tmp_path, capsys):
    mixed().write_csv(path := tmp_path / "people.csv")
    settings = ["--set", "k=3", "--set", "metric=euclidean,scale=none,algorithm=index"]

    assert main(["scan", str(path), "--method", "knn", *settings, "--top", "1"]) == 0

    printed = capsys.readouterr()
    assert "3 nearest" in " ".join(printed.out.split())
    assert "The index algorithm pruned" in printed.err
