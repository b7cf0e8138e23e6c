"""A result for people to read, in a terminal or a notebook. Users' text stays text in both."""

import re
from collections.abc import Sequence
from html import escape
from io import StringIO
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, and the marks that reorder text on screen.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Listing(NamedTuple):
    headline: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    """The last cell of each is its sentence, which may wrap."""
    more: int = 0
    patterns: Sequence[str] = ()
    notes: Sequence[str] = ()


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_listing(listing: Listing, console: "Console") -> None:
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    def show(header: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
        table = Table(box=None, pad_edge=False, show_header=any(header), header_style="bold")
        for position, name in enumerate(header, 1):
            table.add_column(
                Text(printable(name)), overflow="fold", max_width=None if position == len(header) else 22
            )
        for line in lines:
            table.add_row(*(Text(printable(cell)) for cell in line))
        console.print(Padding(table, (0, 0, 0, 2), expand=False))

    console.print(Text(printable(listing.headline)))
    if listing.lines:
        console.print()
        show(listing.header, listing.lines)
    if listing.more:
        console.print(f"  … and {listing.more:,} more", style="dim", highlight=False)
    if listing.patterns:
        console.print("\nPatterns", style="bold")
        show(("", ""), [("-", pattern) for pattern in listing.patterns])


def as_text(listing: Listing) -> str:
    from rich.console import Console

    print_listing(
        listing, Console(file=(out := StringIO()), width=100, color_system=None, force_jupyter=False)
    )
    return "\n".join(line.rstrip() for line in [*out.getvalue().splitlines(), *map(printable, listing.notes)])


def as_html(listing: Listing) -> str:
    def tag(name: str, text: str) -> str:
        # The class stops a notebook from reading $...$ as mathematics.
        plain = 'class="tex2jax_ignore mathjax_ignore" style="text-align:left"'
        return f"<{name} {plain}>{escape(printable(text))}</{name}>"

    parts = [tag("p", listing.headline)]
    if listing.lines:
        rows = [("th", listing.header), *(("td", line) for line in listing.lines)]
        parts += [
            "<table>",
            *(f"<tr>{''.join(tag(name, cell) for cell in line)}</tr>" for name, line in rows),
            "</table>",
        ]
    if listing.more:
        parts.append(tag("p", f"… and {listing.more:,} more"))
    if remarks := [*listing.patterns, *listing.notes]:
        parts += ["<ul>", *(tag("li", remark) for remark in remarks), "</ul>"]
    return "".join(parts)
