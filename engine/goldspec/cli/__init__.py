"""The command line: a thin layer over the public functions."""

import gc
import io
import os
import sys

from goldspec.errors import GoldspecError
from goldspec.keywords import disable_keyword_rewriting


def main() -> None:
    # Imports create many long-lived objects and little garbage. A high threshold, with gc.freeze() below,
    # cuts the CPU time of `goldspec build demo` by about a quarter.
    gc.set_threshold(200_000)
    # No command needs BLAS threads, and creating them slows start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Otherwise pydantic reads the metadata of every installed package to find plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Python sets a standard stream to None if the shell has closed it.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from goldspec.cli.app import app
        from goldspec.cli.terminal import print_error

        try:
            with disable_keyword_rewriting():
                app(prog_name="goldspec")
        except GoldspecError as error:
            print_error(*error.problems)
            sys.exit(2)
        except OSError as error:
            print_error(f"{error.filename or 'goldspec'}: {error.strerror or error}.")
            sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # Skip the full garbage collection at interpreter shutdown.
        gc.freeze()
