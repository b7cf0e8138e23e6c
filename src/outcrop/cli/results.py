"""Handing a result to the user, the same way for every command that scans."""

from dataclasses import asdict

from outcrop.api.cubes import CubeResult
from outcrop.api.display import Listing
from outcrop.api.evaluation import evaluate
from outcrop.api.files_result import FilesResult
from outcrop.api.result import Result
from outcrop.cli.options import Output
from outcrop.cli.terminal import show, show_json, tell, working
from outcrop.jobs.evaluation import Evaluation


def deliver(found: Result, output: Output, truth: str | None = None, *, is_written: bool = False) -> int:
    """Write and print what was asked for, and return the exit code. `is_written` says that --out is done."""
    with working():
        listing = found.listing(output.show)
        evaluation = evaluate(found, truth) if truth else None
        if output.out and not is_written:
            found.write(output.out)
        if output.report:
            found.report(output.report)
    for note in listing.notes:
        tell(note)
    if output.json:
        show_json(found.to_dict() | ({"evaluation": asdict(evaluation)} if evaluation else {}))
    else:
        show(listing)
        if evaluation:
            print()
            show(_evaluation_listing(evaluation, truth))
    for path in filter(None, (output.out, output.report)):
        tell(f"Wrote {path}.")
    return int(output.fail_on_outliers and _has_findings(found))


def _has_findings(found: Result) -> bool:
    if isinstance(found, CubeResult):  # a cell that has vanished is an exception with no row to flag
        return not found.exceptions.is_empty()
    if isinstance(found, FilesResult):
        return found.scanned.parts.flagged_count > 0
    return not found.outliers.is_empty()


def _evaluation_listing(evaluation: Evaluation, truth: str | None) -> Listing:
    def text(value: float | None) -> str:
        return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"

    names = {"f1": "F1", "roc_auc": "ROC AUC"}
    lines = [
        (names.get(name, name.replace("_", " ")), text(value)) for name, value in asdict(evaluation).items()
    ]
    return Listing(f"Against the labels in {truth}:", ("", ""), lines)
