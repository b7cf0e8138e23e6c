"""A table's profile."""

from collections import Counter

import polars as pl

from outcrop.jobs.profile import profile_columns
from outcrop.report.summary import Section
from outcrop.table.encoded import Prepared

_MOST_COLUMNS = 300


def columns_section(data: Prepared) -> Section:
    roles = data.schema.roles
    profile = profile_columns(data.source, dict(list(roles.items())[:_MOST_COLUMNS]))
    has_picture = pl.col("histogram").is_not_null() | pl.col("levels").is_not_null()
    return Section(
        "columns",
        "Columns",
        {
            "roles": Counter(roles.values()).most_common(),
            "columns": profile.sort(has_picture, descending=True, maintain_order=True).to_dicts(),
            "left_out": len(roles) - len(profile),
        },
    )
