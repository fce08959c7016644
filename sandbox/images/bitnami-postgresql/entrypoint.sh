#!/bin/bash
# The container's `args` replace run.sh, and the server is set up only if they still name it.
set -euo pipefail
. /opt/bitnami/scripts/postgresql/variables.sh

# As in Bitnami's image, the user has a name only for what descends from this script, and not under `kubectl exec`.
if ! id -un &>/dev/null; then
  accounts=$(mktemp -d)
  echo "postgres:x:$(id -u):$(id -g)::$POSTGRESQL_DATA_DIR:/bin/false" >"$accounts/passwd"
  echo "postgres:x:$(id -g):" >"$accounts/group"
  export LD_PRELOAD=/lib/libnss_wrapper.so NSS_WRAPPER_PASSWD=$accounts/passwd NSS_WRAPPER_GROUP=$accounts/group
fi

# The chart hides this folder under an emptyDir.
mkdir -p "$conf/conf.d"
if [[ ! -e $conf/postgresql.conf ]]; then
  { cat /share/postgresql.conf.sample; echo "include_dir = 'conf.d'"; } >"$conf/postgresql.conf"
fi
[[ -e $conf/pg_hba.conf ]] || printf '%s trust\n' "${local_rules[@]}" >"$conf/pg_hba.conf"

if [[ $* == */opt/bitnami/scripts/postgresql/run.sh* ]]; then
  /opt/bitnami/scripts/postgresql/setup.sh
  touch /opt/bitnami/postgresql/tmp/.initialized
fi
exec "$@"
