"""What the user's code reads as it predicts, so that a model that has left the notebook can't change silently."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from jupyter_stack.data.table import Table
from jupyter_stack.engine.files import UNWATCHED, Reads, of_kind
from jupyter_stack.engine.fingerprint import Fingerprint
from jupyter_stack.engine.pins import Pins
from jupyter_stack.engine.watching import recording
from jupyter_stack.errors import StackError
from jupyter_stack.export.layout import Json
from jupyter_stack.export.probes import changed_members, stand_ins
from jupyter_stack.fitting.predictor import Predictor

_WATCHED_ROWS = 100
_WORD = re.compile(r"""[^\s'"(),]+""")  # a path may be inside a query


def pinned(predictor: Predictor, features: Table) -> Predictor:
    """With the checksums of the files that predicting reads, except those that belong to a row, such as its image."""
    count = min(_WATCHED_ROWS, len(features) // 2)
    files = _files_read(predictor, features.take(slice(count)))
    # Code that reads nothing the second time has remembered what it read.
    if files and (again := _files_read(predictor, features.take(slice(-count, None)))):
        files = {path: checksum for path, checksum in files.items() if path in again}
    return replace(predictor, pins=Pins.of(files))


def _files_read(predictor: Predictor, rows: Table) -> dict[str, str]:
    reads: Reads = {}
    with recording(reads), suppress(StackError):  # a learner that fails is for `predict` to report
        predictor.predictions(rows, stand_ins(predictor, len(rows)))
    return of_kind(reads, "content")


def consulted(predictor: Predictor, probes: Json, code: Fingerprint) -> list[str]:
    """Names for what predicting may read, and no checksum covers. If there are any, loading checks the probes."""
    reads: Reads = {}
    with recording(reads):
        if changed_members(predictor, probes) or code.reach.clock():
            return []  # the probes would differ in any case
    paths = {*of_kind(reads, "presence"), *of_kind(reads, "listing")} - of_kind(reads, "content").keys()
    if code.doubt:
        texts = code.reach.texts
        paths.update(filter(os.path.isfile, texts.union(*map(_WORD.findall, texts))))
    names = {os.path.basename(os.path.normpath(path)) for path in paths}
    sets = ["the order of a set, which `sorted` would fix"] if code.has_user_code and code.reach.has_sets else []
    return [*sorted(names), *code.reach.readers(), *of_kind(reads, UNWATCHED), *sets]
