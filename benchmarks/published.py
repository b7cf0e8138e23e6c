"""Reproduce the outlier counts of Nowak-Brzezińska and Turos (2014) from four UCI data sets.

The folder must hold uci/iris.data, crx.data, car.data and movement_libras.data, as UCI ships them.
Every column counts, as it did for the authors: the class of Movement Libras is a number like the others.
Exits with 1 if any of the 24 counts for the z-score and interquartile rules differs.
"""

import sys
from typing import NamedTuple

from timing import parser

import outcrop
from outcrop.methods import IQR, KMeans, ZScore


class Study(NamedTuple):
    file: str
    classes: int
    rules: tuple[int, ...]
    k_means: tuple[int, ...]


STUDIES = {
    "Iris": Study("iris.data", 3, (46, 11, 1, 4, 1, 0), (50, 0, 101, 0)),
    "Credit Approval": Study("crx.data", 2, (207, 111, 52, 219, 182, 116), (39, 4, 162, 8)),
    "Car Evaluation": Study("car.data", 4, (0, 0, 0, 0, 0, 0), (463, 24, 615, 344)),
    "Movement Libras": Study("movement_libras.data", 15, (283, 119, 2, 4, 0, 0), (4, 0, 4, 0)),
}
RULES = {f"{rule.__name__} {p}": rule(p) for rule in (ZScore, IQR) for p in (1.5, 2, 3)}
CLUSTERINGS = [(rule, p) for rule in ("cluster", "classic") for p in (0.1, 0.2)]


def line(name: str, cells: list[str]) -> None:
    print(f"{name:<30}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def main() -> int:
    folder = parser(__doc__).parse_args().data / "uci"
    reading = outcrop.Reading(header_row=0)
    tables = {
        name: outcrop.clean(folder / study.file, blanks="median", reading=reading).table
        for name, study in STUDIES.items()
    }

    print("Outlying rows, ours / published. Blank numbers are filled with the median.")
    line("", list(RULES))
    matches = 0
    for name, study in STUDIES.items():
        results = [outcrop.scan(tables[name], method=method) for method in RULES.values()]
        pairs = [(len(found.outliers), count) for found, count in zip(results, study.rules, strict=True)]
        line(name, [f"{ours} / {theirs}" for ours, theirs in pairs])
        matches += sum(ours == theirs for ours, theirs in pairs)
        for note in results[0].notes:
            if "no numeric column" in note:
                print(f"  {note}")
    print(f"{matches} of {len(RULES) * len(STUDIES)} figures match.")

    print("\nk-means under Gower similarity. The authors give neither k nor their starts, so these differ.")
    line("", [f"{rule} {p}" for rule, p in CLUSTERINGS])
    for name, study in STUDIES.items():
        for clusters in (None, study.classes):
            methods = [KMeans(clusters, p, rule, metric="gower") for rule, p in CLUSTERINGS]
            results = [outcrop.scan(tables[name], method=method) for method in methods]
            k = f"k = {len(results[0].details['centres'])}{'' if clusters else ' (own)'}"
            pairs = [
                (len(found.outliers), count) for found, count in zip(results, study.k_means, strict=True)
            ]
            line(f"{name}, {k}", [f"{ours} / {theirs}" for ours, theirs in pairs])
    return int(matches < len(RULES) * len(STUDIES))


if __name__ == "__main__":
    sys.exit(main())
