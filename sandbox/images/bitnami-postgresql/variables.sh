# Sourced by the other scripts. Resolves Bitnami's variables to their POSTGRESQL_ names.

# Exports POSTGRESQL_$1 from the first of itself and its aliases that is set, or else as $2. A _FILE form beats its variable.
resolve() {
  local target=POSTGRESQL_$1 fallback=$2 name file value=
  for name in "$target" "${@:3}"; do
    file=${name}_FILE
    if [[ -r ${!file:-} ]]; then
      export "$name=$(<"${!file}")"
      unset "$file"
    fi
    value=${value:-${!name:-}}
  done
  export "$target=${value:-$fallback}"
}

# These have no POSTGRES_ alias.
resolve VOLUME_DIR /bitnami/postgresql
resolve WAL_LEVEL replica
resolve INIT_MAX_TIMEOUT 60
resolve REPLICATION_USE_PASSFILE no
for name in EXTRA_FLAGS PASSWORD_ENCRYPTION DEFAULT_TOAST_COMPRESSION; do resolve $name ''; done

resolve DATA_DIR "$POSTGRESQL_VOLUME_DIR/data" POSTGRES_DATA_DIR PGDATA
resolve USERNAME postgres POSTGRES_USERNAME POSTGRES_USER POSTGRESQL_USER
resolve DATABASE postgres POSTGRES_DATABASE POSTGRES_DB

# Each of these is the server's setting of the same name.
plain_settings=(FSYNC CLIENT_MIN_MESSAGES LOG_CONNECTIONS LOG_DISCONNECTIONS LOG_HOSTNAME LOG_LINE_PREFIX LOG_TIMEZONE
  TIMEZONE MAX_CONNECTIONS STATEMENT_TIMEOUT TCP_KEEPALIVES_{IDLE,INTERVAL,COUNT})

for pair in PORT_NUMBER=5432 FSYNC=on CLIENT_MIN_MESSAGES=error SHARED_PRELOAD_LIBRARIES=pgaudit \
  REPLICATION_MODE=master MASTER_PORT_NUMBER=5432 CLUSTER_APP_NAME=walreceiver \
  NUM_SYNCHRONOUS_REPLICAS=0 SYNCHRONOUS_COMMIT_MODE=on ENABLE_TLS=no ENABLE_LDAP=no; do
  resolve "${pair%=*}" "${pair#*=}" "POSTGRES_${pair%=*}"
done
for name in "${plain_settings[@]}" PASSWORD POSTGRES_PASSWORD REPLICATION_{USER,PASSWORD} MASTER_HOST \
  SYNCHRONOUS_REPLICAS_MODE INITDB_{ARGS,WAL_DIR} PGHBA_REMOVE_FILTERS TLS_{CERT,KEY,CA,CRL}_FILE; do
  resolve "$name" '' "POSTGRES_$name"
done
resolve INITSCRIPTS_USERNAME "$POSTGRESQL_USERNAME" POSTGRES_INITSCRIPTS_USERNAME
resolve INITSCRIPTS_PASSWORD "$POSTGRESQL_PASSWORD" POSTGRES_INITSCRIPTS_PASSWORD

conf=/opt/bitnami/postgresql/conf
pid_file=/opt/bitnami/postgresql/tmp/postgresql.pid
file_flags=("--config-file=$conf/postgresql.conf" "--external_pid_file=$pid_file" "--hba_file=$conf/pg_hba.conf")
local_rules=('local all all' 'host all all 127.0.0.1/32' 'host all all ::1/128')
