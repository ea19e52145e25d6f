#!/usr/bin/env bash
# restore.sh FOLDER: a backup into the empty database at DATABASE_URL, and the empty folder KITE_FILES_DIR.
set -euo pipefail
umask 077
folder=${1:?Name the folder of a backup.}
: "${DATABASE_URL:?}" "${KITE_FILES_DIR:?}"

fail() { echo "$1" >&2; exit 1; }

(cd -- "$folder" && sha256sum --quiet --check SHA256SUMS) || fail "The backup in $folder is unfinished or damaged."
tables=$(psql -XAt --command="SELECT count(*) FROM pg_stat_user_tables" --dbname="$DATABASE_URL")
[ "$tables" = 0 ] || fail "The database has tables already. Restore into an empty one."
mkdir -p -- "$KITE_FILES_DIR"
[ -z "$(ls -A -- "$KITE_FILES_DIR")" ] || fail "$KITE_FILES_DIR is not empty."

pg_restore --single-transaction --no-owner --dbname="$DATABASE_URL" "$folder/database.dump"
# The RMS reads this, and starts halted. It is no row of a table, since an older version's backup may lack the table.
psql -Xq --set=ON_ERROR_STOP=1 --dbname="$DATABASE_URL" <<'SQL'
SELECT format('COMMENT ON DATABASE %I IS %L', current_database(), 'Restored at ' || now()) \gexec
SQL
psql -Xq --command=ANALYZE --dbname="$DATABASE_URL"
tar --extract --file="$folder/files.tar" --directory="$KITE_FILES_DIR"
echo "Restored. The broker will start halted: \`kite restore\` shows what it needs in order to open."
