"""Effective-dated rows, for rates and limits: each applies from its `since` until a later row with the same key."""

import tomllib
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import pgtrigger
from django.apps.registry import Apps
from django.db import models
from django.db.models import Q

from common.db.compiled import compiled
from common.db.queries import execute

# Postgres notifies this channel when a load, or any other change to a dated row, commits.
LOADED_CHANNEL = "instruments_loaded"


class Dated(models.Model):
    since = models.DateField()

    class Meta:
        abstract = True
        triggers = [
            pgtrigger.Trigger(
                name="announce",
                level=pgtrigger.Statement,
                when=pgtrigger.After,
                operation=pgtrigger.Insert | pgtrigger.Update | pgtrigger.Delete,
                func=f"NOTIFY {LOADED_CHANNEL}; RETURN NULL;",
            )
        ]

    def __str__(self) -> str:
        return " ".join(str(getattr(self, field)) for field in self.key_fields())

    @classmethod
    def key_fields(cls) -> tuple[str, ...]:
        """Returns the fields of the unique key, with `since` last."""
        return next(tuple(each.fields) for each in cls._meta.constraints if isinstance(each, models.UniqueConstraint))


Model = TypeVar("Model", bound=Dated)


def announce_load() -> None:
    """Has the RMS read instruments, rates and clients' profiles again, once the transaction commits."""
    execute(f"NOTIFY {LOADED_CHANNEL}")


def key(*fields: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(fields=[*fields, "since"], name="%(app_label)s_%(class)s_key")


def within(field: str, least: int, most: int) -> models.CheckConstraint:
    condition = Q(**{f"{field}__range": (least, most)})
    return models.CheckConstraint(condition=condition, name=f"%(app_label)s_%(class)s_{field}")


def query_in_force(model: type[Model], day: date, *conditions: Q, **filters: object) -> models.QuerySet[Model]:
    """Selects, for each key, the row that applies on `day`."""
    names = model.key_fields()[:-1]
    rows = model._default_manager.filter(*conditions, since__lte=day, **filters)
    return rows.order_by(*names, "-since").distinct(*names)


def in_force(model: type[Model], day: date, **filters: object) -> list[Model]:
    """Returns, for each key, the row that applies on `day`. Filter by many values with `field__any`."""
    return _rows_in_force(model, day, **filters)


_rows_in_force: Callable[..., list[Any]] = compiled(query_in_force)


def install_defaults(apps: Apps, app_label: str) -> None:
    """Fills empty tables from the app's `defaults.toml`. A table with any row is left to the staff."""
    # An early migration does not know the tables that later ones add.
    for model in apps.get_app_config(app_label).get_models():
        if (rows := default_rows(app_label, model.__name__)) and not model._default_manager.exists():
            model._default_manager.bulk_create(model(**row) for row in rows)


def default_rows(app_label: str, model_name: str) -> list[dict[str, Any]]:
    """Returns a table's rows in the app's `defaults.toml`, without their empty fields."""
    table = _defaults(app_label).get(model_name, {"rows": []})
    rows = (zip(table["columns"], row, strict=True) for row in table["rows"])
    return [{name: value for name, value in row if value != ""} for row in rows]


@cache
def _defaults(app_label: str) -> dict[str, Any]:
    return tomllib.loads(files(app_label).joinpath("defaults.toml").read_text("utf-8"), parse_float=Decimal)
