"""A table's profile."""

from collections import Counter

from outcrop.jobs.profile import profile_columns
from outcrop.report.summary import Section
from outcrop.table.encoded import Prepared

_MOST_COLUMNS = 300


def columns_section(data: Prepared) -> Section:
    roles = data.schema.roles
    profile = profile_columns(data.source, dict(list(roles.items())[:_MOST_COLUMNS]))
    return Section(
        "columns",
        "Columns",
        {
            "roles": Counter(roles.values()).most_common(),
            "columns": profile.to_dicts(),
            "left_out": len(roles) - len(profile),
        },
    )
