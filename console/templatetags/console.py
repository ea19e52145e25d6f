"""Template filters that render blocks and their cells."""

from collections.abc import Sequence

from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from console import blocks
from console.blocks import Block, Button, Cell, Table, Value
from console.models import Staff

LONGEST_UNBROKEN = 26

register = template.Library()


@register.filter
def shown(value: Value, member: Staff) -> str:
    match value:
        case None | "":
            return ""
        case bool():
            return "Yes" if value else "No"
        case int():
            return blocks.number(value).text
        case Button() if not member.may(value.roles):
            return ""
        case Button():
            return format_html('<a class="button {}" href="{}">{}</a>', value.tone, value.url, value.text)
        case Cell(url=""):
            return format_html('<span class="{} {}">{}</span>', value.kind, value.tone, value.text)
        case Cell():
            return format_html('<a class="link {} {}" href="{}">{}</a>', value.kind, value.tone, value.url, value.text)
    return escape(value)


@register.filter
def grid(table: Table, member: Staff) -> SafeString:
    """Renders a table as HTML. A template would take ten times as long over each cell."""
    sides = [_layout(column) for column in zip(*table.rows, strict=True)]
    head = format_html_join("", '<th class="{}">{}</th>', zip(sides, table.columns, strict=True))
    rows = (zip(sides, (shown(value, member) for value in row), strict=True) for row in table.rows)
    body = format_html_join("", "<tr>{}</tr>", ([format_html_join("", '<td class="{}">{}</td>', row)] for row in rows))
    return format_html("<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>", head, body)


@register.filter
def kind(block: Block) -> str:
    return type(block).__name__


def _layout(column: Sequence[Value]) -> str:
    if any(type(value) is int or (isinstance(value, Cell) and value.kind == "number") for value in column):
        return "right"
    return "brief" if all(len(str(getattr(value, "text", value))) <= LONGEST_UNBROKEN for value in column) else ""
