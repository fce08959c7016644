#!/bin/bash
# Runs before every start: writes the configuration, and fills the data directory if it is empty.
set -euo pipefail
. /opt/bitnami/scripts/postgresql/variables.sh
data=$POSTGRESQL_DATA_DIR
mounted=$POSTGRESQL_VOLUME_DIR/conf

fail() { echo "Error: $1" >&2; exit 1; }
enabled() { [[ ${1,,} =~ ^(yes|true|1)$ ]]; }
is_standby() { [[ $POSTGRESQL_REPLICATION_MODE == slave ]]; }

start_server() { pg_ctl start --wait --pgdata "$data" --options "${file_flags[*]} -c listen_addresses=127.0.0.1"; }
stop_server() { pg_ctl stop --wait --pgdata "$data" --mode fast; }
sql() { psql --no-psqlrc --no-password --host 127.0.0.1 --port "$POSTGRESQL_PORT_NUMBER" "$@"; }

# The line goes first, so that conf.d, which is included last, overrides it. An empty value sets nothing.
setting() {
  [[ -n $2 ]] || return 0
  local value=${2//\\/\\\\} rest
  rest=$(grep -v "^ *$1 *=" "$conf/postgresql.conf" || true)
  printf "%s = '%s'\n%s\n" "$1" "${value//\'/\'\'}" "$rest" >"$conf/postgresql.conf"
}

validate() {
  [[ $POSTGRESQL_REPLICATION_MODE =~ ^(master|slave)$ ]] || fail 'POSTGRESQL_REPLICATION_MODE must be master or slave'
  if [[ -z $POSTGRESQL_PASSWORD ]] && ! enabled "${ALLOW_EMPTY_PASSWORD:-}"; then
    fail 'set POSTGRESQL_PASSWORD, or ALLOW_EMPTY_PASSWORD=yes'
  fi
  if is_standby && [[ -z $POSTGRESQL_MASTER_HOST || -z $POSTGRESQL_REPLICATION_USER ]]; then
    fail 'a slave needs POSTGRESQL_MASTER_HOST and POSTGRESQL_REPLICATION_USER'
  fi
  if [[ -n $POSTGRESQL_REPLICATION_USER && -z $POSTGRESQL_REPLICATION_PASSWORD ]]; then
    fail 'POSTGRESQL_REPLICATION_USER needs POSTGRESQL_REPLICATION_PASSWORD'
  fi
  if enabled "$POSTGRESQL_ENABLE_LDAP"; then fail "the sandbox's image has no LDAP"; fi
}

scripts_in() { [[ ! -d $1 ]] || find "$1/" -type f | grep -E "\.($2)$" | sort || true; }

run_script() {
  local login=(--username "$POSTGRESQL_INITSCRIPTS_USERNAME" --dbname "$POSTGRESQL_DATABASE")
  case $1 in
    *.sh) if [[ -x $1 ]]; then "$1"; else . "$1"; fi ;;
    *.sql) PGPASSWORD=$POSTGRESQL_INITSCRIPTS_PASSWORD sql "${login[@]}" <"$1" ;;
    *.gz) zcat "$1" | PGPASSWORD=$POSTGRESQL_INITSCRIPTS_PASSWORD sql "${login[@]}" ;;
  esac
}

create_primary() {
  local extra
  read -ra extra <<<"$POSTGRESQL_INITDB_ARGS"
  [[ -z $POSTGRESQL_INITDB_WAL_DIR ]] || extra+=(--waldir "$POSTGRESQL_INITDB_WAL_DIR")
  initdb --pgdata "$data" --username postgres --encoding UTF8 --auth trust --no-sync "${extra[@]}"
  printf '%s trust\n' "${local_rules[@]}" >"$conf/pg_hba.conf"
  start_server
  {
    [[ $POSTGRESQL_DATABASE == postgres ]] || echo 'create database :"database";'
    if [[ $POSTGRESQL_USERNAME == postgres ]]; then
      echo "alter role postgres password :'password';"
    else
      echo "alter role postgres password :'postgres_password';"
      echo "create role :\"user\" login createdb password :'password';"
      echo 'grant all on database :"database" to :"user"; alter database :"database" owner to :"user";'
      echo '\connect :"database"'
      echo 'alter schema public owner to :"user";'
    fi
    [[ -z $POSTGRESQL_REPLICATION_USER ]] || echo "create role :\"replicator\" replication login password :'replicator_password';"
  } | sql --username postgres --set ON_ERROR_STOP=1 --set "database=$POSTGRESQL_DATABASE" \
    --set "user=$POSTGRESQL_USERNAME" --set "password=$POSTGRESQL_PASSWORD" \
    --set "postgres_password=$POSTGRESQL_POSTGRES_PASSWORD" \
    --set "replicator=$POSTGRESQL_REPLICATION_USER" --set "replicator_password=$POSTGRESQL_REPLICATION_PASSWORD"
  stop_server
}

clone_primary() {
  local attempts=$POSTGRESQL_INIT_MAX_TIMEOUT
  until PGPASSWORD=$POSTGRESQL_REPLICATION_PASSWORD PGCONNECT_TIMEOUT=3 pg_basebackup --pgdata "$data" --no-password \
    --host "$POSTGRESQL_MASTER_HOST" --port "$POSTGRESQL_MASTER_PORT_NUMBER" --username "$POSTGRESQL_REPLICATION_USER"; do
    ((--attempts > 0)) || fail "could not copy $POSTGRESQL_MASTER_HOST in $POSTGRESQL_INIT_MAX_TIMEOUT attempts"
    sleep 1
  done
}

follow_primary() {
  local secret="password=$POSTGRESQL_REPLICATION_PASSWORD"
  if enabled "$POSTGRESQL_REPLICATION_USE_PASSFILE"; then
    (umask 077 && echo "*:*:*:$POSTGRESQL_REPLICATION_USER:$POSTGRESQL_REPLICATION_PASSWORD" >"$conf/.pgpass")
    secret="passfile=$conf/.pgpass"
  fi
  local address="host=$POSTGRESQL_MASTER_HOST port=$POSTGRESQL_MASTER_PORT_NUMBER"
  setting primary_conninfo "$address user=$POSTGRESQL_REPLICATION_USER $secret application_name=$POSTGRESQL_CLUSTER_APP_NAME"
  touch "$data/standby.signal"
}

installed_libraries() {
  local library found=()
  for library in ${POSTGRESQL_SHARED_PRELOAD_LIBRARIES//,/ }; do
    if [[ -e /lib/$library.so ]]; then found+=("$library"); else echo "Not preloading $library: it is not installed" >&2; fi
  done
  (IFS=, && echo "${found[*]}")
}

write_settings() {
  local name variable
  setting listen_addresses '*'
  setting wal_level "$POSTGRESQL_WAL_LEVEL"
  setting max_wal_size 400MB
  setting max_wal_senders 16
  setting wal_keep_size 128MB
  setting hot_standby on
  setting shared_preload_libraries "$(installed_libraries)"
  for name in "${plain_settings[@]}"; do
    variable=POSTGRESQL_$name
    setting "${name,,}" "${!variable}"
  done
  enabled "$POSTGRESQL_ENABLE_TLS" || return 0
  chmod 600 "$POSTGRESQL_TLS_KEY_FILE" || true
  setting ssl on
  for name in CERT KEY CA CRL; do
    variable=POSTGRESQL_TLS_${name}_FILE
    setting "ssl_${name,,}_file" "${!variable}"
  done
}

access_rules() {
  local method=trust anywhere=(0.0.0.0/0 ::/0)
  [[ -z $POSTGRESQL_PASSWORD ]] || method=md5
  if enabled "$POSTGRESQL_ENABLE_TLS" && [[ -n $POSTGRESQL_TLS_CA_FILE ]]; then
    printf 'hostssl all all %s cert\n' "${anywhere[@]}"
  fi
  printf "host all all %s $method\n" "${anywhere[@]}"
  printf "%s $method\n" "${local_rules[@]}"
  is_standby || [[ -z $POSTGRESQL_REPLICATION_USER ]] || printf 'host replication all %s md5\n' "${anywhere[@]}"
}

validate
rm -f "$pid_file" "$data"/{postmaster.pid,standby.signal,recovery.signal}
for script in $(scripts_in /docker-entrypoint-preinitdb.d sh); do run_script "$script"; done

# A ConfigMap's files are links into a hidden folder, and may be read-only.
if compgen -G "$mounted/*" >/dev/null; then
  cp -RLf "$mounted"/* "$conf"
  chmod -R u+w "$conf"/* 2>/dev/null || true
fi
setting port "$POSTGRESQL_PORT_NUMBER"
setting password_encryption "$POSTGRESQL_PASSWORD_ENCRYPTION"
setting default_toast_compression "$POSTGRESQL_DEFAULT_TOAST_COMPRESSION"

# With fsGroup, the kubelet opens the folder to the group at every mount, and the server refuses that.
mkdir -p "$data"
chmod u+rwx,go-rwx "$data"
if [[ -z $(ls -A "$data") ]]; then
  if is_standby; then clone_primary; else create_primary; fi
fi
rm -f "$data"/{postgresql,pg_hba}.conf

[[ -f $mounted/postgresql.conf ]] || write_settings
if [[ -f $mounted/pg_hba.conf ]]; then cat "$mounted/pg_hba.conf"; else access_rules; fi >"$conf/pg_hba.conf"
if is_standby; then
  follow_primary
elif ((POSTGRESQL_NUM_SYNCHRONOUS_REPLICAS > 0)); then
  setting synchronous_commit "$POSTGRESQL_SYNCHRONOUS_COMMIT_MODE"
  quorum="${POSTGRESQL_SYNCHRONOUS_REPLICAS_MODE:+$POSTGRESQL_SYNCHRONOUS_REPLICAS_MODE }$POSTGRESQL_NUM_SYNCHRONOUS_REPLICAS"
  setting synchronous_standby_names "$quorum (\"$POSTGRESQL_CLUSTER_APP_NAME\")"
fi

# The mark is beside the data directory, so the scripts also run on existing data whose volume lacks it.
mark=$POSTGRESQL_VOLUME_DIR/.user_scripts_initialized
scripts=$(scripts_in /docker-entrypoint-initdb.d 'sh|sql|sql\.gz')
if [[ -n $scripts && ! -f $mark ]]; then
  start_server
  # No standby can connect yet, so a commit must not wait for one.
  for script in $scripts; do PGOPTIONS='-c synchronous_commit=local' run_script "$script"; done
  touch "$mark"
  stop_server
fi

if [[ ! -f $mounted/pg_hba.conf ]]; then
  for filter in ${POSTGRESQL_PGHBA_REMOVE_FILTERS//,/ }; do sed -Ei "/$filter/d" "$conf/pg_hba.conf"; done
fi
