#!/bin/sh
# Starts as the official image does: its variables and their _FILE forms, its init scripts, and its data directory.
set -eu
case $1 in -*) set -- postgres "$@" ;; esac
[ "$1" = postgres ] || exec "$@"

if [ "$PGDATA" = "/var/lib/postgresql/$PG_MAJOR/docker" ] && grep -q ' /var/lib/postgresql/data ' /proc/self/mountinfo; then
  echo "Error: from 18 on, the data is in $PGDATA, and the volume at /var/lib/postgresql/data would be unused" >&2
  exit 1
fi
mkdir -p "$PGDATA"
if [ "$(id -u)" = 0 ]; then
  chown postgres "$PGDATA"
  exec su -m postgres -c 'exec "$0" "$@"' -- "$0" "$@"
fi
chmod 700 "$PGDATA"

if [ ! -s "$PGDATA/PG_VERSION" ]; then
  [ -z "${POSTGRES_USER_FILE:-}" ] || POSTGRES_USER=$(cat "$POSTGRES_USER_FILE")
  [ -z "${POSTGRES_PASSWORD_FILE:-}" ] || POSTGRES_PASSWORD=$(cat "$POSTGRES_PASSWORD_FILE")
  export PGUSER="${POSTGRES_USER:-postgres}"
  database=${POSTGRES_DB:-$PGUSER}
  printf '%s\n' "$POSTGRES_PASSWORD" >/tmp/password
  initdb --username "$PGUSER" --pwfile /tmp/password --encoding UTF8 --no-sync
  rm /tmp/password
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  echo "host all all all ${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}" >>"$PGDATA/pg_hba.conf"

  pg_ctl --wait --options "-c listen_addresses=''" start
  sql() { psql --no-psqlrc --set ON_ERROR_STOP=1 "$@"; }
  [ "$database" = postgres ] || echo 'create database :"name"' | sql --dbname postgres --set name="$database"
  for script in /docker-entrypoint-initdb.d/*.sql; do
    [ ! -f "$script" ] || sql --dbname "$database" --file "$script"
  done
  pg_ctl --wait --mode fast stop
fi
exec "$@"
