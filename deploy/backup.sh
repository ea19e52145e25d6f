#!/usr/bin/env bash
# backup.sh FOLDER: the database at DATABASE_URL, and the documents and archive in KITE_FILES_DIR, into a new FOLDER.
# It is safe while the market is open. The keys in /etc/kite are not included: keep them apart.
set -euo pipefail
umask 077
folder=${1:?Name a folder that does not exist yet.}
: "${DATABASE_URL:?}" "${KITE_FILES_DIR:?}"

mkdir -- "$folder"
# The database first: a file is stored before the row that names it, so every such file will be there.
pg_dump --format=custom --no-owner --no-privileges --file="$folder/database.dump" --dbname="$DATABASE_URL"
# Status 1 says only that a file appeared meanwhile.
tar --create --file="$folder/files.tar" --directory="$KITE_FILES_DIR" . || [ $? -eq 1 ]
# Written last, so that a backup without it is known to be unfinished.
(cd -- "$folder" && sha256sum database.dump files.tar >SHA256SUMS.new && sync && mv SHA256SUMS.new SHA256SUMS)
