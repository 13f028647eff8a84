"""Progress, notes and errors, all on standard error."""

import io
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from docstrata.system import runtime
from docstrata.system.cores import threads_within_quota
from docstrata.system.errors import UserError

SECONDS_BETWEEN_LINES = 15

log = logging.getLogger("docstrata")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # Looked up on each call, because a live progress bar redirects the stream.
        print(prefix + record.getMessage(), file=sys.stderr)


def _exit_on_signal(number: int, _frame: object) -> None:
    sys.exit(128 + number)


@contextmanager
def _owning_the_process() -> Iterator[None]:
    """Make the process-wide choices that a library must leave to the program that imports it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page lacks most characters
    with ExitStack() as undo:
        undo.callback(setattr, runtime, "is_main_program", runtime.is_main_program)
        runtime.is_main_program = True
        # An exception, as Ctrl-C raises, removes scratch files on its way out. nohup's choice stands.
        for number in signal.Signals:
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may
                    signal.signal(number, _exit_on_signal)
                    undo.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def command_line() -> Iterator[None]:
    """Show the library's notes, and end a user's mistake with one line and exit status 2."""
    handler = _Handler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if runtime.process_rank() else logging.INFO)
    log.propagate = False
    try:
        with _owning_the_process(), threads_within_quota():
            yield
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except ModuleNotFoundError as error:
        if error.name is None or error.name.startswith("docstrata"):
            raise
        package = error.name.partition(".")[0]
        cure = "install the whole of docstrata, and not docstrata-predict"
        print(f"error: this needs the package {package}, which is missing; {cure}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = True


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. Off a terminal it prints a line now and then."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done = 0.0
    printed_at = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, printed_at
        done += amount
        if time.monotonic() - printed_at <= SECONDS_BETWEEN_LINES:
            return
        printed_at = time.monotonic()
        if total:
            log.info("%s: %s", description, f"{done / total:.0%}")
        else:
            log.info("%s: %s", description, f"{done:,.0f}")

    yield advance
