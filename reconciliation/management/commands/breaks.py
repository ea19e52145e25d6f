"""Lists breaks, or resolves one."""

import json
from argparse import ArgumentParser
from typing import Any

from common.commands import KiteCommand
from reconciliation import disputes
from reconciliation.models import Action, Break
from reconciliation.resolutions import actions_for, resolve


class Command(KiteCommand):
    help = "Lists the open breaks with both sides' evidence, or resolves one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--all", action="store_true", help="list the closed ones too")
        actions = parser.add_subparsers(dest="action", metavar="ACTION")
        for action in Action:
            each = actions.add_parser(action.value, help=str(action.label))
            each.add_argument("break_id", type=int, metavar="BREAK")
            each.add_argument("--by", required=True, help="who is doing it")
            each.add_argument("--reason", required=True)
            each.add_argument("--approved-by", default="", help="the second person")
            if action is Action.BOOK:
                each.add_argument("--product", default="", help="if no order of ours gives it; by default CNC or NRML")

    def handle(self, *args: Any, action: str | None, **options: Any) -> str:
        if action is None:
            return self._list(with_closed=options["all"])
        given = {name: options[name] for name in ("break_id", "by", "reason", "approved_by")}
        return f"{resolve(Action(action), product=options.get('product', ''), **given)}."

    def _list(self, *, with_closed: bool) -> str:
        disputes.raise_breaks()
        breaks = Break.objects.select_related("resolution").order_by("pk")
        for each in (breaks if with_closed else breaks.filter(closed_at=None)).iterator():
            self.stdout.write(f"Break {each.pk} ({each.kind}, {each.day}): {each}")
            self.stdout.write(f"  ours:   {json.dumps(each.ours)}\n  theirs: {json.dumps(each.theirs)}")
            if resolution := getattr(each, "resolution", None):
                self.stdout.write(f"  closed: {resolution.action} by {resolution.by}: {resolution.reason}")
            elif each.closed_at:
                self.stdout.write("  closed: the difference has gone")
            else:
                self.stdout.write(f"  can be: {' or '.join(actions_for(each)) or 'closed only by `eod`'}")
        return f"Open breaks: {breaks.filter(closed_at=None).count():,}."
