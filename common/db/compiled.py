"""Runs an ORM query without building its SQL each time.

Django takes several times longer to build a small query than Postgres takes to answer it, and holds Python's lock
meanwhile. Loading an account takes about twenty queries, and every account is loaded at the open.
"""

from collections.abc import Callable, KeysView, Mapping
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.db.models.sql.compiler import SQLCompiler

from common.db.queries import fetch_all

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")

_KEY_COLLECTIONS = (list, set, frozenset, KeysView, Mapping)


@dataclass(frozen=True)
class _Keys:
    """Stands for an argument that is a collection, by its position or its name."""

    argument: int | str


class _Statement(NamedTuple):
    sql: str
    parameters: tuple[Any, ...]
    compiler: SQLCompiler

    def run(self, arguments: Mapping[int | str, Any]) -> list[Any]:
        parameters = [[*arguments[keys.argument]] if (keys := _keys_in(each)) else each for each in self.parameters]
        if not (found := fetch_all(self.sql, parameters)):
            return []
        rows, query = self.compiler.results_iter([found], tuple_expected=True), self.compiler.query
        if query.default_cols and query.model:
            names = [field.attname for field in query.model._meta.concrete_fields]
            return [query.model.from_db(connection.alias, names, row) for row in rows]
        return [*rows]


def compiled(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Makes a function that builds a query return its rows: plain models, or the tuples of `values_list`.

    The query must depend only on the arguments. A list, a set or a mapping holds keys, and may only be given to a
    `field__any` lookup. The SQL is built again for each new value of any other argument, which must be hashable.
    """

    @lru_cache(maxsize=256)
    def statement(fixed: tuple[tuple[int | str, Any], ...]) -> _Statement | None:
        given = {name: [each] if type(each) is _Keys else each for name, each in fixed}
        positional = [given.pop(name) for name, _ in fixed if isinstance(name, int)]
        compiler = build(*positional, **given).query.get_compiler(connection=connection)  # type: ignore[arg-type]
        try:
            sql, parameters = compiler.as_sql()
        except EmptyResultSet:
            return None
        if unused := {each for _, each in fixed if type(each) is _Keys}.difference(map(_keys_in, parameters)):
            raise TypeError(f"{build.__name__} must give its argument {unused.pop().argument} to `field__any`.")
        return _Statement(sql, parameters, compiler)

    @wraps(build)
    def rows(*positional: Arguments.args, **named: Arguments.kwargs) -> list[Row]:
        arguments: dict[Any, Any] = dict(enumerate(positional)) | named
        found = statement(tuple((name, _fixed_part(name, each)) for name, each in arguments.items()))
        return found.run(arguments) if found else []

    return rows


def _fixed_part(name: int | str, argument: object) -> object:
    """Returns what the SQL depends on. Django can often tell that no keys mean no rows, which saves asking Postgres."""
    if isinstance(argument, _KEY_COLLECTIONS):
        return _Keys(name) if argument else ()
    return argument


def _keys_in(parameter: object) -> _Keys | None:
    return parameter[0] if type(parameter) is list and parameter and type(parameter[0]) is _Keys else None
