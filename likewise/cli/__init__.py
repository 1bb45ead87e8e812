"""The `likewise` command. Each command imports what it needs when it runs, so that help is instant."""

import gc
import io
import os
import sys

import typer

from ..errors import LikewiseError, first_line
from ..terminal import printable
from . import building, checking, collections, linking, serving, using
from .options import OnceEach

app = typer.Typer(
    help="Train, check and publish models that say whether two texts mean the same.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    collections.dedupe,
    linking.link,
    linking.label,
    linking.review,
    checking.check,
    checking.audit,
    building.train,
    using.predict,
    using.explain,
    using.evaluate,
    serving.serve,
    using.publish,
    building.calibrate,
    building.adapt,
    building.ensemble,
    building.distill,
    building.export,
    collections.index,
    collections.search,
    collections.remove,
):
    app.command(cls=OnceEach)(_command)


def main() -> None:
    # A large table is millions of objects that stay, and the collector would look through them again and again.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        app(prog_name="likewise")
    except LikewiseError as error:
        sys.exit(printable(f"likewise: {error}"))
    except BrokenPipeError:
        # A reader such as `head` has had enough; without this, Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(printable(f"likewise: {first_line(error)}. Check the path, its permissions and the free disk space."))
    except MemoryError:
        sys.exit("likewise: out of memory. Use a smaller --batch-size or file, or a machine with more memory.")
