"""The `xref` program. Warm workers get the command before anything slow is imported."""

import gc
import sys

from xref.runtime.warm import client


def main() -> None:
    code = client.run_warm(sys.argv[1:])
    if code is None:
        from xref import cli

        code = cli.run_cold(sys.argv[1:])
    gc.freeze()  # or Python would search all that was imported for cycles, only to exit
    sys.exit(code)


if __name__ == "__main__":
    main()
