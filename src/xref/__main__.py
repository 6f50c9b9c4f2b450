"""The `xref` program. Warm workers get the command before anything slow is imported."""

import sys

from xref.runtime.warm import client


def main() -> None:
    code = client.run_warm(sys.argv[1:])
    if code is None:
        from xref import cli

        code = cli.run_cold(sys.argv[1:])
    sys.exit(code)


if __name__ == "__main__":
    main()
