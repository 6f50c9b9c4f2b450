"""The bytes and the text of a user's file."""

import json
import os
import re
from pathlib import Path
from typing import BinaryIO

from xref.base.limits import CASE_FILE
from xref.errors import XrefError


def bytes_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return bytes_from(file)


def text_of(path: Path) -> str:
    return re.sub("\r\n?", "\n", decoded(bytes_of(path)))


def bytes_from(file: BinaryIO) -> bytes:
    if file.seekable():
        start = file.tell()
        CASE_FILE.check(file.seek(0, os.SEEK_END) - start)
        file.seek(start)
    data = bytearray()
    while piece := file.read(2**18):  # a pipe does not tell its size
        data += piece
        CASE_FILE.check(len(data))
    return bytes(data)


def decoded(data: bytes) -> str:
    """Unicode, or else what Chinese or Western Windows saves, whose ASCII reads the same.

    The encodings are tried in order. A statistical guess misreads a file with few such characters.
    """
    from bs4.dammit import UnicodeDammit

    known = [json.detect_encoding(data), "gb18030", "cp1252"]
    # Any bytes are Latin-1, so with it at the end nothing is ever guessed or replaced.
    text = UnicodeDammit(data, user_encodings=[*known, "latin-1"])
    marked = text.detector.sniffed_encoding  # by a byte-order mark
    if data and text.original_encoding not in ([marked] if marked else known):
        raise XrefError("it is not text in a known encoding; save it as UTF-8")
    return (text.unicode_markup or "").rstrip("\x00\x1a")
