"""Turns failures into one line and an exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from common.errors import InputError, SocialJGCFError

HELD_BACK = 3  # the exit status of a `train` that kept its version but did not activate it


def _fail(cause: object, status: int) -> NoReturn:
    click.echo(f"error: {' '.join(str(cause).splitlines())}", err=True)
    sys.exit(status)


@contextmanager
def one_line_errors() -> Iterator[None]:
    # An exit, and not the default sudden death, so that temporary files are cleared.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        yield
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except (
        InputError,
        FileExistsError,
        NotADirectoryError,
        IsADirectoryError,
        PermissionError,
    ) as error:
        _fail(error, 2)
    except (SocialJGCFError, OSError) as error:
        _fail(error, 1)
    except MemoryError:
        _fail("out of memory", 1)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 128 + signal.SIGINT)
