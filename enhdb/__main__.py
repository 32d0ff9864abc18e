"""The command's entry point. It imports next to nothing until signals are handled."""

import gc
import os
import sys

from enhdb import stopping


def run() -> None:
    stopping.install()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or its idle threads spin for a tenth of a second
    gc.set_threshold(100_000)  # or a fifth of the start-up goes to searching the libraries for garbage
    try:
        from enhdb.cli.main import main

        code = main(sys.argv[1:])
    except BaseException:
        # Libraries turn an interruption into errors of their own.
        if not stopping.exit_code():
            raise
    gc.freeze()  # so that the exit does not search them either
    sys.exit(stopping.exit_code() or code)


if __name__ == "__main__":
    run()
