"""The rules that Postgres enforces on the books, whichever code writes to them."""

import pgtrigger

from common.db import triggers

POSTED_CHANNEL = "ledger_posted"


def _at_commit(name: str, func: str) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name=name, when=pgtrigger.After, operation=pgtrigger.Insert, timing=pgtrigger.Deferred, func=func
    )


def append_only() -> pgtrigger.Trigger:
    return triggers.append_only("The ledger is never edited: post a reversal.")


def written_only_by_legs() -> pgtrigger.Trigger:
    writes = pgtrigger.Insert | pgtrigger.Update | pgtrigger.Delete | pgtrigger.Truncate
    return triggers.refuse(
        "written_only_by_legs", writes, "A balance changes only by an entry.", "pg_trigger_depth() = 0"
    )


def has_legs() -> pgtrigger.Trigger:
    return _at_commit(
        "has_legs",
        """
        IF NOT EXISTS (SELECT FROM ledger_leg WHERE entry_id = NEW.id) THEN
            RAISE check_violation USING MESSAGE = 'Entry ' || NEW.key || ' has no legs.';
        END IF;
        RETURN NULL;
        """,
    )


def balanced() -> pgtrigger.Trigger:
    """Refuses an unbalanced entry at commit. Only its last leg adds them up, so the cost is linear in the legs.

    Without the `coalesce`, Postgres would scan all of a small ledger through the index on `instrument_id`.
    """
    return _at_commit(
        "balanced",
        """
        IF NEW.id = (SELECT id FROM ledger_leg WHERE entry_id = NEW.entry_id ORDER BY id DESC LIMIT 1) THEN
            IF EXISTS (
                SELECT FROM ledger_leg WHERE entry_id = NEW.entry_id
                GROUP BY coalesce(instrument_id, 0) HAVING sum(amount) <> 0
            ) THEN
                RAISE check_violation USING MESSAGE = 'Entry ' || NEW.entry_id || ' does not balance.';
            END IF;
        END IF;
        RETURN NULL;
        """,
    )


def keep_balances() -> pgtrigger.Trigger:
    """Updates clients' balances. Legs lock the client's row, so they are numbered in commit order with no gaps."""
    return pgtrigger.Trigger(
        name="keep_balances",
        when=pgtrigger.Before,
        operation=pgtrigger.Insert,
        declare=[("row_id", "bigint"), ("total", "bigint")],
        func=f"""
        IF NOT EXISTS (SELECT FROM ledger_entry WHERE id = NEW.entry_id AND transaction_id = txid_current()) THEN
            RAISE integrity_constraint_violation USING MESSAGE = 'A leg cannot be added to an earlier entry.';
        END IF;

        IF NEW.client_id IS NULL THEN
            NEW.balance_after := NULL;
            RETURN NEW;
        END IF;

        PERFORM FROM accounts_client WHERE id = NEW.client_id FOR NO KEY UPDATE;
        SELECT coalesce(max(sequence), 0) + 1 INTO NEW.sequence FROM ledger_leg WHERE client_id = NEW.client_id;
        SELECT id INTO row_id FROM ledger_balance
        WHERE client_id = NEW.client_id AND book = NEW.book
        AND coalesce(instrument_id, 0) = coalesce(NEW.instrument_id, 0);
        PERFORM pg_notify('{POSTED_CHANNEL}', NEW.client_id);

        IF row_id IS NULL THEN
            INSERT INTO ledger_balance (book, client_id, instrument_id, amount, cost_paise)
            VALUES (NEW.book, NEW.client_id, NEW.instrument_id, NEW.amount, NEW.cost_paise)
            RETURNING amount INTO total;
        ELSE
            UPDATE ledger_balance SET amount = amount + NEW.amount, cost_paise = cost_paise + NEW.cost_paise
            WHERE id = row_id RETURNING amount INTO total;
        END IF;
        NEW.balance_after := total;
        RETURN NEW;
        """,  # noqa: S608 - only a constant is put in
    )


def keep_house_balances() -> pgtrigger.Trigger:
    """Updates house balances once per statement, as a row updated repeatedly in one transaction gets slower.

    It takes any of the book's rows that nobody holds, or adds one, so it never waits and cannot deadlock.
    """
    return pgtrigger.Trigger(
        name="keep_house_balances",
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=pgtrigger.Insert,
        referencing=pgtrigger.Referencing(new="legs"),  # type: ignore[no-untyped-call]
        declare=[("moved", "record")],
        func="""
        FOR moved IN
            SELECT book, instrument_id, sum(amount) AS amount FROM legs WHERE client_id IS NULL GROUP BY 1, 2
        LOOP
            UPDATE ledger_balance SET amount = amount + moved.amount WHERE id = (
                SELECT id FROM ledger_balance WHERE client_id IS NULL AND book = moved.book
                AND coalesce(instrument_id, 0) = coalesce(moved.instrument_id, 0) LIMIT 1 FOR UPDATE SKIP LOCKED
            );
            IF NOT FOUND THEN
                INSERT INTO ledger_balance (book, instrument_id, amount, cost_paise)
                VALUES (moved.book, moved.instrument_id, moved.amount, 0);
            END IF;
        END LOOP;
        RETURN NULL;
        """,
    )
