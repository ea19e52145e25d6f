"""Rules that Postgres enforces on a table, whichever code writes to it."""

import pgtrigger

REMOVAL = pgtrigger.Delete | pgtrigger.Truncate


def refuse(name: str, operation: pgtrigger.Operation, message: str, condition: str | None = None) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.Before,
        operation=operation,
        condition=pgtrigger.Condition(condition) if condition else None,
        func=f"RAISE integrity_constraint_violation USING MESSAGE = '{message}';",
    )


def append_only(message: str) -> pgtrigger.Trigger:
    return refuse("append_only", pgtrigger.Update | REMOVAL, message)
