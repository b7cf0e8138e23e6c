"""Uncertain rows in a file, through the command."""

import pytest

from outcrop.cli import main


@pytest.fixture
def scan(tmp_path, capsys):
    def scan(confidences, options):
        lines = [f"{x},{p}" for x, p in zip([0, 1, 2, 50, 51], confidences.split(","), strict=True)]
        (path := tmp_path / "readings.csv").write_text("\n".join(["x,confidence", *lines]))
        status = main(["scan", str(path), "--probability", "confidence", *options.split()])
        return status, " ".join("".join(capsys.readouterr()).split())

    return scan


@pytest.mark.parametrize("confidences", ["1,1,1,0.9,0.03", "100%,100%,100%,90%,3%"])
def test_radius_gives_the_chance(scan, confidences):
    status, text = scan(confidences, "--method radius --set distance=20 --set k=1 --set scale=none")

    assert status == 0
    assert "1 outlier" in text and "97% likely to have no neighbour within 20" in text


@pytest.mark.parametrize("method", ["radius", "density", "lcof", "entropy"])
@pytest.mark.parametrize("bad", ["", "1.2", "-0.1"])
def test_a_bad_probability_names_its_line(scan, method, bad):
    status, text = scan(f"1,1,{bad},0.9,0.03", f"--method {method}")

    assert status == 2
    assert "line 4, confidence is" in text
