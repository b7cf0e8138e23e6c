"""The one error that bad input raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message says why, in one line."""


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the likeliest one meant."""
    known = list(choices)
    if close := get_close_matches(str(name), known, n=1):
        return InputError(f'There is no {what} "{name}". Did you mean "{close[0]}"?')
    listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
    return InputError(f'There is no {what} "{name}".' + (f" Choose from: {listed}." if known else ""))


@contextmanager
def blaming_input(message: str) -> Iterator[None]:
    """Around a library's parser, which may meet damage with any exception, or with a panic in Rust."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{message}: {cause[:200].rstrip('.')}.") from error
