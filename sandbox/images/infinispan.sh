#!/bin/sh
# Starts as the official image does: identities from a batch file or from USER and PASS, then the server.
set -eu
home=/opt/infinispan
jvm="java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dinfinispan.server.home.path=$home"
jvm="$jvm -Djava.util.logging.manager=org.apache.logging.log4j.jul.LogManager"
cli() { $jvm -cp "$home/lib/*" org.infinispan.cli.commands.CLI "$@"; }

if [ -n "${IDENTITIES_BATCH:-}" ]; then cli --file "$IDENTITIES_BATCH"; fi
if [ -n "${USER:-}" ]; then cli user create "$USER" -p "$PASS" -g admin; fi
exec $jvm -Xmx1g ${JAVA_OPTIONS:-} -cp "$home/lib/*" org.infinispan.server.Bootstrap "$@"
