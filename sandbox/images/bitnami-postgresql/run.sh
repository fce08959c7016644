#!/bin/bash
set -euo pipefail
. /opt/bitnami/scripts/postgresql/variables.sh
read -ra extra <<<"$POSTGRESQL_EXTRA_FLAGS"
exec /opt/bitnami/postgresql/bin/postgres -D "$POSTGRESQL_DATA_DIR" "${file_flags[@]}" "${extra[@]}" "$@"
