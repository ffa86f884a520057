#!/bin/bash
# Writes NAME-sqlite.zip and NAME-postgres.zip beside this script. See README.md.
set -euo pipefail
name=$1 source_directory=$2 postgres_url=$3
here=$(cd "$(dirname "$0")" && pwd)
data_directory=/var/lib/paperclip-fixture
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
(cd "$source_directory" && go build -o "$staging/generate" "$here/generate.go")

for store in sqlite postgres; do
	mkdir "$staging/$store" "$data_directory"
	arguments=("$data_directory" "$staging/$store/expected.json")
	[ $store = sqlite ] || arguments+=("$postgres_url")
	status=0
	"$staging/generate" "${arguments[@]}" || status=$?
	mv "$data_directory" "$staging/$store/data"
	[ $status = 137 ] # SIGKILL, which it sends itself when it has finished
	rm -f "$staging/$store/data/paperclip.db-shm" "$here/$name-$store.zip"
	[ $store = sqlite ] || pg_dump --no-owner --no-privileges "$postgres_url" | grep -Ev '^(--|\\(un)?restrict )' >"$staging/$store/dump.sql"
	(cd "$staging/$store" && python3 -m zipfile -c "$here/$name-$store.zip" *)
done
