"""Why an arriving row was flagged."""

import math

import numpy as np

from outcrop.arrays import Floats
from outcrop.findings.finding import Finding
from outcrop.findings.wording import listed
from outcrop.jobs.stream.encoder import Encoder
from outcrop.jobs.stream.reference import Reference
from outcrop.jobs.stream.scorer import CUT, Stretch
from outcrop.kernels import strangeness

_SIMILAR = 7  # prototypes that a row is compared with


def explain(row: int, values: Floats, stretch: Stretch, position: int, encoder: Encoder) -> Finding:
    """For the row at `position` in `stretch`. A single cell is the simpler reason, wherever it is enough."""
    surprises, reference = stretch.surprises, stretch.reference
    enough = min(surprises.scores[position], CUT.level)
    if surprises.of_extreme[position] >= enough > 0:
        j = surprises.extreme_columns[position]
        reason = (
            f"{encoder.cell_is(j, values.item(j))}; recently it was usually {_usual(reference, encoder, j)}"
        )
        return Finding(row, "global", "extreme", encoder.columns[j].name, reason)
    if surprises.of_new[position] >= enough > 0:
        j = surprises.new_columns[position]
        if encoder.is_category[j] or math.isnan(values[j]):
            past = f"unlike any of {reference.rows:,} earlier rows"
        else:
            past = f"where {reference.rows:,} earlier rows all had {_usual(reference, encoder, j)}"
        return Finding(
            row,
            "global",
            "new value",
            encoder.columns[j].name,
            f"{encoder.cell_is(j, values.item(j))}, {past}",
        )
    return _remote(row, values, reference, encoder)


def _remote(row: int, values: Floats, reference: Reference, encoder: Encoder) -> Finding:
    places = reference.placement.place(values[None])
    strangeness.novelty(values[None], places, *reference.novelty)
    squares = np.minimum(np.fmax((reference.prototypes - places) ** 2, 0).T, reference.caps)
    similar = squares.sum(axis=1).argsort(kind="stable")[:_SIMILAR]
    shares = squares[similar].sum(axis=0)
    order = np.argsort(-shares, kind="stable")[:3]
    contrasts, is_global = [], False
    for j in order[(shares[order] > 0.3 * shares[order[0]]) | (order == order[0])]:
        low, high = reference.usual[:, j]
        theirs = np.sort(reference.examples[similar, j])
        if encoder.is_category[j]:
            commonest = max(theirs.tolist(), key=theirs.tolist().count)
            beside = f"similar rows: most often {encoder.show(j, commonest)}"
        elif low <= values[j] <= high:
            beside = f"similar rows: about {encoder.columns[j].about(theirs[np.isfinite(theirs).sum() // 2])}"
        else:
            beside, is_global = f"usually {_usual(reference, encoder, j)}", True
        contrasts.append(f"{encoder.cell_is(j, values.item(j))} ({beside})")
    reason = f"unlike recent rows: {listed(contrasts)}"
    return Finding(
        row, "global" if is_global else "contextual", "remote row", encoder.columns[order[0]].name, reason
    )


def _usual(reference: Reference, encoder: Encoder, column: int) -> str:
    if (words := reference.usual_words.get(column)) is None:
        words = reference.usual_words[column] = encoder.columns[column].between(*reference.usual[:, column])
    return words
