"""Read-only list pages with keyset pagination: no COUNT or OFFSET, so every page costs the same.

Django's change list uses both, and cannot show a model with a composite key, as trades and audit events have.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar

from django.core import signing
from django.core.exceptions import ValidationError
from django.db import OperationalError, connection, transaction
from django.db.models import Model, Q, QuerySet
from psycopg.errors import QueryCanceled

from common.errors import InputError
from console.blocks import Block, Button, Page, Table, Value
from console.control.roles import Roles
from console.site import Menu, StaffRequest, site

PAGE_SIZE = 50
LONGEST_SEARCH = 254
QUERY_TIMEOUT_MS = 5000

Row = TypeVar("Row", bound=Model)


class RecordList(Generic[Row]):
    """A searchable list of one model's rows. Defining a subclass with a `name` adds it to the site."""

    name: ClassVar[str]
    roles: ClassVar[Roles]
    menu: ClassVar[Menu]
    columns: ClassVar[Sequence[str]]
    # The sort key. Its fields must be non-null, unique together, and indexed in this order.
    ordering: ClassVar[Sequence[str]] = ("-pk",)
    # Each is matched exactly, and must be the first column of an index.
    search_fields: ClassVar[Sequence[str]] = ()
    search_hint: ClassVar[str] = ""
    # Filters, by tab label. The first is the default.
    tabs: ClassVar[Mapping[str, Q]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            site.page(f"{cls.name}/", cls.name, roles=cls.roles, menu=cls.menu)(lambda request: cls().page(request))

    def rows(self) -> QuerySet[Row]:
        raise NotImplementedError

    def cells(self, row: Row) -> Sequence[Value]:
        """One row's cells. It must make no query: `rows` selects or prefetches what it needs."""
        raise NotImplementedError

    def buttons(self) -> Sequence[Button]:
        return ()

    def above(self) -> Sequence[Block]:
        return ()

    def search(self, rows: QuerySet[Row], text: str) -> QuerySet[Row]:
        found = Q(pk__in=[])
        for name in self.search_fields:
            field: Any = rows.model._meta.get_field(name)
            for spelling in {text, text.upper(), text.lower()}:
                with suppress(ValidationError):
                    found |= Q(**{name: field.to_python(spelling)})
        return rows.filter(found)

    def page(self, request: StaffRequest) -> Page:
        text = request.GET.get("q", "").strip()[:LONGEST_SEARCH]
        tab = request.GET["tab"] if request.GET.get("tab") in self.tabs else next(iter(self.tabs), "")
        rows = self.rows().filter(self.tabs.get(tab, Q())).order_by(*self.ordering)
        if after := request.GET.get("after"):
            rows = rows.filter(self._after(after))
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL statement_timeout = {QUERY_TIMEOUT_MS}")
                found = list((self.search(rows, text) if text else rows)[: PAGE_SIZE + 1])
        except OperationalError as error:
            if isinstance(error.__cause__, QueryCanceled):
                raise InputError("TOO_SLOW", "That took too long. Search for something narrower.") from None
            raise
        shown = found[:PAGE_SIZE]
        table = Table("", self.columns, [self.cells(row) for row in shown], "Nothing matches." if text else "None.")
        context = {
            "above": self.above(),
            "text": text,
            "hint": self.search_hint,
            "tab": tab,
            "tabs": list(self.tabs),
            "next": self._cursor(shown[-1]) if found[PAGE_SIZE:] else "",
        }
        return Page(self.menu.title, [table], self.buttons(), template="console/records.html", context=context)

    def _cursor(self, last: Row) -> str:
        return signing.dumps([str(getattr(last, name.lstrip("-"))) for name in self.ordering], salt=self.name)

    def _after(self, cursor: str) -> Q:
        try:
            values = signing.loads(cursor, salt=self.name)
        except signing.BadSignature:
            raise InputError("INVALID_FIELD", "This link to a later page is damaged. Start from the first.") from None
        later = Q()
        for name, value in reversed(list(zip(self.ordering, values, strict=True))):
            beyond = f"{name.lstrip('-')}__{'lt' if name.startswith('-') else 'gt'}"
            # In this form Postgres can start its scan of the index at the cursor.
            later = Q(**{f"{beyond}e": value}) & (Q(**{beyond: value}) | later) if later else Q(**{beyond: value})
        return later
