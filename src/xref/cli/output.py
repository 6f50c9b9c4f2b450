"""Results go to standard output; errors go to standard error."""

import json
import sys
from typing import Any

from xref.base.progress import wipe_progress


def print_json(document: Any) -> None:
    wipe_progress()
    print(json.dumps(document, allow_nan=False), flush=True)


def complain(message: str) -> None:
    printable = (c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in message)
    wipe_progress()
    print(f"xref: {''.join(printable)}", file=sys.stderr)
