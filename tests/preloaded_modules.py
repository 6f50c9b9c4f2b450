"""What the server of `preloaded` imports. It reads no configuration, and loads no plugin."""

import gc
import os
import sys
from importlib import import_module

from xref.ops import catalogue

PATH = [folder for folder in sys.path if folder not in ("", os.path.dirname(__file__))]

for name in ("ml_dtypes", "xref.cli", "xref.engine"):
    import_module(name)
catalogue.built_in()
gc.freeze()
