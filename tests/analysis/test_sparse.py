import numpy as np
import polars as pl
import pytest

from outcrop.findings.sparse import scattered


@pytest.mark.parametrize("count", [100, 250_000])
def test_texts_land_at_their_rows_among_nulls(count):
    words = pl.Series("why", ["skipped", "short", None, "too long to be held in its handle", "", "é" * 40])
    texts, rows = pl.concat([words[1:], words[3:]]), np.array([count - 1, 0, 7, 8, 64, 63, 5, 98])

    for given in (texts, texts.rechunk()[2:]):
        found = scattered(given, rows[: len(given)], count)

        assert found.name == "why" and len(found) == count
        assert found.gather(rows[: len(given)]).to_list() == given.to_list()
        assert found.count() == given.count()
