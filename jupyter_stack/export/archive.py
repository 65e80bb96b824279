"""The ``.stack`` format: a zip file of JSON, arrays, boosters' own files and the user's pickled estimators."""

import io
import json
import sys
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning

from jupyter_stack.data.table import Table
from jupyter_stack.engine.fingerprint import Fingerprint
from jupyter_stack.engine.origins import FOUNDATIONS
from jupyter_stack.ensemble.scores import who
from jupyter_stack.errors import StackError, listing
from jupyter_stack.export.layout import Json
from jupyter_stack.export.manifest import VersionWarning, check_format, damaged, differences, foreign, versions_of
from jupyter_stack.export.models import Reader, Writer
from jupyter_stack.export.outside import consulted, pinned
from jupyter_stack.export.probes import agree, changed_members, make_probes, stand_ins
from jupyter_stack.export.saved import SavedStack
from jupyter_stack.fitting.predictor import Predictor

_CHECKED_ROWS = 200
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError)


def write_archive(predictor: Predictor, features: Table, manifest: Json, code: Fingerprint) -> bytes:
    writer = Writer(code.modules)
    try:
        stack = writer.predictor(predictor)
    except StackError:
        raise
    except Exception as error:
        raise StackError(
            f"{who(writer.current)} can't be saved: {type(error).__name__}: {error}. Keep things like locks and "
            "open files out of it, or drop it."
        ) from error

    def loaded() -> Predictor:
        return Reader(writer.files.__getitem__).predictor(json.loads(_json(stack)))

    _check_round_trip(predictor, loaded(), features)
    probes = make_probes(predictor, features)
    if code.has_user_code:  # each on a new copy, since code may read a file only the first time
        if pins := pinned(loaded(), features).pins:
            stack["files"] = pins.checksums
        if probes and (sources := consulted(loaded(), probes, code)):
            probes["consults"] = sources
    manifest = manifest | {"versions": versions_of({*writer.packages, *FOUNDATIONS}), "has_code": writer.has_code}
    entries = {
        "manifest.json": _json(manifest, indent=2),
        "stack.json": _json(stack),
        "probes.json": _json(probes),
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in (entries | writer.files).items():
            # An entry made this way has a fixed date, and the quickest level gets most of the saving.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def _json(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False).encode()


def _check_round_trip(predictor: Predictor, loaded: Predictor, features: Table) -> None:
    rows = features.take(slice(_CHECKED_ROWS))
    supplied = stand_ins(predictor, len(rows))
    before, after = (one.predictions(rows, supplied) for one in (predictor, loaded))
    if (name := next((name for name in before if not agree(after[name], before[name])), None)) is None:
        return
    if agree(predictor.predictions(rows, supplied)[name], before[name]):  # else it never predicts alike twice
        raise StackError(
            f"{who(name)} predicts differently after it is saved and loaded, so nothing was written. "
            "Make its pickle hold all that it predicts with, or drop it."
        )


def read_archive(path: Path) -> SavedStack:
    files = _entries(path)
    manifest = json.loads(files["manifest.json"])
    saved, python = manifest["versions"], "{}.{}".format(*sys.version_info)
    if manifest["has_code"] and saved["python"] != python:
        raise StackError(
            f"{path.name} holds code from a notebook, compiled by Python {saved['python']}, which Python {python} "
            f"can't run. Load it with Python {saved['python']}, or save it again with this one."
        )
    different = ", ".join(differences(saved, path))
    again = "Install the versions that it was saved with, or save it again with these."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)  # there is one warning for all, below
            predictor = Reader(files.__getitem__).predictor(json.loads(files["stack.json"]))
        probes = json.loads(files["probes.json"])
        consults = probes.get("consults") if probes else None
        changed = changed_members(predictor, probes) if probes and (different or consults) else []
    except Exception as error:
        if isinstance(error, KeyError) and not different:
            raise damaged(path, error) from error
        why = f" It was saved with {different}. {again}" if different else ""
        raise StackError(f"{path.name} can't be loaded: {type(error).__name__}: {error}.{why}") from error
    if changed and consults:
        also = f" It was also saved with {different}." if different else ""
        raise StackError(
            f"{listing(changed)} would predict differently than when {path.name} was saved. Its code depends on: "
            f"{'; '.join(consults)}. Put that back as it was, or mend the code and save the stack again.{also}"
        )
    if changed:
        raise StackError(
            f"{path.name} was saved with {different}, and {listing(changed)} would predict differently here. {again}"
        )
    if different:
        checked = (
            "It predicts its probe rows as it did."
            if probes
            else "It has no probe rows, so its predictions may differ."
        )
        warnings.warn(f"{path.name} was saved with {different}. {checked}", VersionWarning, stacklevel=3)
    return SavedStack.of(predictor, predictor.wiring.target, manifest)


def _entries(path: Path) -> dict[str, bytes]:
    """All of them, so that every checksum has passed before any code runs."""
    try:
        with zipfile.ZipFile(path) as archive:
            if "manifest.json" not in archive.namelist():
                raise foreign(path)
            check_format(manifest := json.loads(archive.read("manifest.json")), path)
            if absent := {"versions", "has_code"} - manifest.keys():
                raise ValueError(f"its manifest lacks {listing(absent)}")
            return {name: archive.read(name) for name in archive.namelist()}
    except (*_DAMAGE, OSError) as error:
        raise damaged(path, error) from error
