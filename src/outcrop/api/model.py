"""Learn once, check new rows later."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from outcrop.api.result import Result
from outcrop.api.tables import check_single, choose_method, prepare_groups
from outcrop.errors import InputError
from outcrop.files import store
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.wording import counted, listed, roles_in_words
from outcrop.jobs.table import TableModel
from outcrop.methods.base import Method, Task
from outcrop.methods.default.method import LookFor
from outcrop.methods.foreign import Estimator, ForeignDetector
from outcrop.scale.inputs import find_inputs, needs_batches
from outcrop.scale.scan import Request, fit_inputs
from outcrop.scale.survey import LABELS_REFUSAL, Choices
from outcrop.table.encoded import prepare_like


class Model:
    """What `fit` learnt. Scanning does not change it, and a row scores the same in any batch."""

    def __init__(
        self, fitted: TableModel, inputs: Sequence[Path | None] = (), notes: Iterable[str] = ()
    ) -> None:
        self.fitted, self._inputs = fitted, inputs
        self.notes = list(notes)
        if fitted.by or fitted.detector.holds_rows:
            held = " and the name of each group" if fitted.by else ", though no identifier or free text"
            self.notes.append(f"The model holds values from real rows{held}. Share it as you would the data.")

    @property
    def roles(self) -> dict[str, str]:
        return dict(self.fitted.schema.roles)

    def scan(
        self,
        data: Data,
        *,
        sensitivity: float | None = None,
        top: int | None = None,
        contamination: float | None = None,
        fdr: float | None = None,
        reading: Reading | None = None,
    ) -> Result:
        """Check new rows, matching columns by name. With no option, the model's own cut applies.

        `fdr` flags by Benjamini-Hochberg, and needs a model that was fitted with `trusted=True`.
        """
        cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination, fdr=fdr)
        check_single(data)
        return Result(self.fitted.scan(prepare_like(self.fitted.schema, data, reading), cut))

    def save(self, path: PathLike) -> None:
        """Write the model file. It may hold values from real rows: `notes` says when."""
        if isinstance(self.fitted.detector, ForeignDetector):
            raise InputError(
                f"A model of {self.fitted.method.name} from another library cannot be saved: a model file "
                "holds plain data, never pickle. Use one of outcrop.methods."
            )
        store.save(self.fitted, path, self._inputs)

    def __repr__(self) -> str:
        fitted = self.fitted
        rows = counted(fitted.rows, "row" if fitted.reference is None else "trusted row")
        aside = f" ({words})" if (words := roles_in_words(fitted.schema.roles)) else ""
        groups = f" in groups by {listed(fitted.by)}" if fitted.by else ""
        columns = counted(len(fitted.schema.columns), "column")
        return f"A {fitted.method.name} model of {columns}{aside}, fitted on {rows}{groups}."


def fit(
    data: Data,
    *,
    trusted: bool = False,
    method: Method | Estimator | str | None = None,
    look_for: LookFor | None = None,
    by: str | Iterable[str] | None = None,
    labels: str | None = None,
    probability: str | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
    seed: int = 0,
) -> Model:
    """Learn what is usual in a table. The options are those of `scan`; the cut that they give is kept.

    With `trusted=True` every row counts as normal, and later results gain a conformal `p_value`.
    A folder, a glob or a very large file is learnt from a sample, as in `scan_files`.
    """
    chosen = choose_method(method, look_for)
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    if needs_batches(data, labels):
        if labels is not None:
            raise InputError(LABELS_REFUSAL)
        inputs = find_inputs(data)
        choices = Choices.of(by, probability, ignore, types, None, seed)
        fitted, notes = fit_inputs(
            inputs, Request(method=chosen, choices=choices, cut=cut, reading=reading), trusted
        )
        return Model(fitted, [file.path for file in inputs.files], notes)
    prepared, groups = prepare_groups(data, reading, ignore, types, by, labels, probability)
    source = prepared.source
    unread = [f"Took {counted(len(source.misfits), 'unreadable cell')} as blank."] if source.misfits else []
    fitted = TableModel.fit(prepared, chosen, cut, Task(seed=seed, trusted=trusted), groups)
    return Model(fitted, [source.path], [*source.notes, *unread])


def load(path: PathLike) -> Model:
    """Open a file that `Model.save` wrote."""
    return Model(store.load(path, TableModel))
