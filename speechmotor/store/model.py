"""A model file: numeric arrays and JSON. Opening one runs no code."""

from pathlib import Path

from speechmotor.schemas.models import Card, Layout, Model
from speechmotor.schemas.trained import Provenance, Trained
from speechmotor.store.container import (
    FORMAT_VERSION,
    get_array,
    get_document,
    member,
    put_document,
    reading,
    writing,
)


def save_model(path: Path, trained: Trained) -> None:
    with writing(path, "model") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        put_document(file, "card", trained.model.card)
        put_document(file, "layout", trained.model.layout)
        put_document(file, "provenance", trained.provenance)
        arrays = file.create_group("arrays")
        for name, values in trained.model.arrays.items():
            arrays[name] = values  # z-scores do not compress, and the seal guards them


def load_model(path: Path) -> Trained:
    with reading(path, "model") as file:
        arrays = {name: get_array(file, "arrays", name) for name in member(file, "arrays")}
        model = Model(get_document(file, "card", Card), get_document(file, "layout", Layout), arrays)
        return Trained(model, get_document(file, "provenance", Provenance))
