"""The ``hotloop`` command: this process becomes the chosen variant's program."""

import os
import signal
import sys

from ._variants import choose


def main() -> None:
    try:
        program = os.path.join(choose().__path__[0], "bin", "hotloop")
    except ImportError as error:
        print(f"hotloop: {error}", file=sys.stderr)
        sys.exit(2)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["hotloop", *sys.argv[1:]])


if __name__ == "__main__":
    main()
