import numpy as np
import pytest

from outcrop.findings import phrases
from outcrop.table.column import Column

RNG = np.random.default_rng(0)
VALUES = np.append(
    RNG.normal(size=3_000) * 10.0 ** RNG.integers(-7, 18, 3_000), [0, np.nan, 999.9999999, -1000]
)


@pytest.mark.parametrize("decimals", [None, 0, 2, 3, 5])
def test_many_values_read_as_each_does_alone(decimals):
    column = Column("x", "number", decimals=decimals)
    values = np.append(VALUES, column.rounded(VALUES))

    assert phrases.show(column, values).to_list() == [column.show(value) for value in values.tolist()]


def test_many_figures_read_as_each_does_alone():
    assert phrases.fixed(VALUES, 2).to_list() == [
        phrases.fixed(VALUES[i : i + 1], 2)[0] for i in range(len(VALUES))
    ]


def test_a_statistic_keeps_the_digits_that_a_whole_column_lacks():
    texts = phrases.statistic(Column("x", "number", decimals=0), np.array([2.5, 0.004, 12_345.6]))

    assert texts.to_list() == ["2.5", "0.004", "12,345.6"]
