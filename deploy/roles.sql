-- Least-privilege roles. Run it as a superuser, in Kite's database, before the first migration and after each one:
--   psql --dbname kite --file deploy/roles.sql
-- Then give each role a password with \password.
--
--   kite_owner    owns the tables. Only migrations and restores use it
--   kite_trading  rms and gateway: the only writers of orders, their events and trades
--   kite_app      web, api, ticker, feed, triggers, watch and beat
--   kite_worker   worker: as kite_app, and it may drop a day that is archived
--   kite_reader   backups and auditors
--
-- No role but the owner can change or remove a row of an append-only table, even with the triggers switched off.
DO $$
DECLARE
    each record;
    role text;
BEGIN
    FOREACH role IN ARRAY ARRAY['kite_owner', 'kite_trading', 'kite_app', 'kite_worker', 'kite_reader'] LOOP
        IF to_regrole(role) IS NULL THEN
            EXECUTE format('CREATE ROLE %I LOGIN', role);
        END IF;
    END LOOP;
    GRANT kite_app TO kite_worker;
    GRANT pg_read_all_stats TO kite_app, kite_trading;  -- to count the standbys, and see what is being written

    EXECUTE format('ALTER DATABASE %I OWNER TO kite_owner', current_database());
    EXECUTE format('REVOKE ALL ON DATABASE %I FROM PUBLIC', current_database());
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO kite_reader', current_database());
    EXECUTE format('GRANT CONNECT, TEMPORARY ON DATABASE %I TO kite_app, kite_trading', current_database());

    REVOKE ALL ON ALL TABLES IN SCHEMA public FROM kite_app, kite_trading, kite_reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO kite_app, kite_trading, kite_reader;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO kite_app, kite_trading;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO kite_reader;
    -- For each new day's tables, which are written only through their parents.
    ALTER DEFAULT PRIVILEGES FOR ROLE kite_owner GRANT SELECT ON TABLES TO kite_app, kite_trading, kite_reader;

    FOR each IN
        SELECT relname AS name, ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = pg_class.oid) AS triggers
        FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
            AND relname <> 'django_migrations'
    LOOP
        EXECUTE format(
            'GRANT %s ON %I TO %s',
            CASE
                WHEN each.triggers::text ~ 'append_only' THEN 'INSERT'
                WHEN each.triggers::text ~ 'never_deleted' THEN 'INSERT, UPDATE'
                ELSE 'INSERT, UPDATE, DELETE'
            END,
            each.name,
            CASE
                WHEN each.name = 'orders_pinneddegradation' THEN 'kite_app'
                WHEN each.name ~ '^(orders|gateway)_' THEN 'kite_trading'
                WHEN each.name IN ('outbox_message', 'risk_withdrawal', 'notifications_notification')
                    THEN 'kite_app, kite_trading'
                ELSE 'kite_app'
            END
        );
        IF each.name = 'orders_requestkey' THEN
            GRANT DELETE ON orders_requestkey TO kite_worker;
        -- The RMS records these two, and only staff end them.
        ELSIF each.name = 'orders_disputedreport' THEN
            REVOKE UPDATE ON orders_disputedreport FROM kite_trading;
            GRANT UPDATE (resolved_at) ON orders_disputedreport TO kite_app;
        ELSIF each.name = 'orders_restore' THEN
            REVOKE UPDATE ON orders_restore FROM kite_trading;
            GRANT UPDATE (opened_at, opened_by) ON orders_restore TO kite_app;
        END IF;
    END LOOP;

    -- These make and drop a day's tables, which only an owner may do.
    FOR each IN
        SELECT oid::regprocedure AS name, CASE WHEN proname ~ '^archive' THEN 'kite_worker' ELSE 'kite_trading' END AS role
        FROM pg_proc
        WHERE proname IN ('orders_make_day_tables', 'gateway_make_day_table', 'archive_lock_day', 'archive_drop_day')
    LOOP
        EXECUTE format('ALTER FUNCTION %s SECURITY DEFINER SET search_path = public, pg_temp', each.name);
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', each.name);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I', each.name, each.role);
    END LOOP;
END $$;
