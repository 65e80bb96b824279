"""The schema, target, wiring and preparations as JSON.

Every key is spelled out here, and none is taken from a class, since saved files outlive the classes.
"""

from typing import Any

import numpy as np

from jupyter_stack.data.schema import Field, Schema
from jupyter_stack.data.target import Target
from jupyter_stack.ensemble.wiring import Wiring
from jupyter_stack.export.values import (
    read_dtype,
    read_value,
    read_values,
    read_zone,
    write_dtype,
    write_value,
    write_values,
    write_zone,
)
from jupyter_stack.learners.needs import Needs
from jupyter_stack.learners.preparation import Category, Document, Encoder, Number, Preparation

Json = dict[str, Any]


def write_schema(schema: Schema) -> Json:
    columns = [
        {
            "name": write_value(item.name),
            "kind": item.kind,
            "textual": item.textual,
            "dtype": write_dtype(item.dtype),
            "zone": write_zone(item.zone),
            "empty": item.empty,
            "spellings": [[write_value(number), write_values(levels)] for number, levels in item.spellings.items()],
        }
        for item in schema.fields
    ]
    return {"form": schema.form, "width": schema.width, "columns": columns}


def read_schema(written: Json) -> Schema:
    fields = tuple(
        Field(
            name=read_value(one["name"]),
            kind=one["kind"],
            textual=one["textual"],
            dtype=read_dtype(one["dtype"]),
            zone=read_zone(one["zone"]),
            empty=one["empty"],
            spellings={read_value(number): read_values(levels) for number, levels in one["spellings"]},
        )
        for one in written["columns"]
    )
    return Schema(fields, written["form"], written["width"])


def write_target(target: Target) -> Json:
    classes = target.classes
    return {
        "name": write_value(target.name),
        "labels": None if classes is None else write_values(classes),
        "dtype": None if classes is None else str(classes.dtype),
        "positive": int(target.positive),
        "transform": target.transform,
    }


def read_target(written: Json) -> Target:
    classes = None if written["labels"] is None else np.array(read_values(written["labels"]), dtype=written["dtype"])
    return Target(read_value(written["name"]), np.empty(0), classes, written["positive"], written["transform"])


def write_wiring(wiring: Wiring) -> Json:
    return {
        "levels": [list(level) for level in wiring.levels],
        "use": {name: write_values(columns) for name, columns in wiring.use.items()},
        "passthrough": None if wiring.passthrough is None else write_values(wiring.passthrough),
    }


def read_wiring(written: Json, target: Target) -> Wiring:
    return Wiring(
        levels=tuple(tuple(level) for level in written["levels"]),
        use={name: tuple(read_values(columns)) for name, columns in written["use"].items()},
        passthrough=None if written["passthrough"] is None else tuple(read_values(written["passthrough"])),
        target=target,
    )


def write_preparation(preparation: Preparation) -> Json:
    return {
        "encoding": preparation.needs.encoding,
        "takes_gaps": bool(preparation.needs.takes_gaps),
        "takes_sparse": bool(preparation.needs.takes_sparse),
        "encoders": [_write_encoder(encoder) for encoder in preparation.encoders],
        "names": write_values(preparation.names),
        "text": preparation.text,
        "kinds": list(preparation.kinds.items()),
    }


def read_preparation(written: Json) -> Preparation:
    return Preparation(
        needs=Needs(written["encoding"], written["takes_gaps"], written["takes_sparse"]),
        encoders=tuple(_read_encoder(one) for one in written["encoders"]),
        names=tuple(read_values(written["names"])),
        text=written["text"],
        kinds=dict(written.get("kinds", ())),
    )


def _write_encoder(encoder: Encoder) -> Json:
    if isinstance(encoder, Document):
        return {"column": encoder.position, "document": True}
    if isinstance(encoder, Category):
        return {"column": encoder.position, "slots": dict(encoder.slots), "names": list(encoder.names)}
    return {
        "column": encoder.position,
        "fill": encoder.fill,
        "origin": encoder.origin,
        "part": encoder.part,
        "constant": encoder.constant,
    }


def _read_encoder(one: Json) -> Encoder:
    if "document" in one:
        return Document(position=one["column"])
    if "slots" in one:
        return Category(position=one["column"], slots=one["slots"], names=tuple(one["names"]))
    return Number(
        position=one["column"], fill=one["fill"], origin=one["origin"], part=one["part"], constant=one["constant"]
    )
