#!/usr/bin/env bash
# The sandbox's first process, still on the host's network. Arguments: Debian's programs, conda's, the port.
set -euo pipefail
shopt -s nullglob
dir=$(dirname "$0")

# Fixed paths keep the configuration static and the socket names short, wherever the folders are.
mount -t tmpfs tmpfs /run
mkdir /run/{sandbox,debian,conda}
mount --bind "$dir" /run/sandbox
mount --bind "$1" /run/debian
mount --bind "$2" /run/conda
cd /run/sandbox

# The components write to these host paths whatever they are told.
mkdir -p var/{lib,log,tmp}
mount --bind var/lib /var/lib
mount --bind var/log /var/log
mount --bind var/tmp /tmp
: >resolv.conf
# Where /etc/resolv.conf is a link into /run, its target has just been hidden.
resolver=$(readlink -m /etc/resolv.conf)
if [[ $resolver == /run/* ]]; then install -D resolv.conf "$resolver"; else mount --bind resolv.conf "$resolver"; fi
mount --make-rshared /

export HOME=/run/sandbox KUBECONFIG=/run/sandbox/kubeconfig PORT=$3
export PATH=/run/conda/bin:/run/debian/usr/sbin:/run/debian/usr/bin:/run/debian/sbin:/run/debian/bin:$PATH
libraries=(/run/debian/{usr/,}lib/*-linux-gnu*)
LD_LIBRARY_PATH=$(IFS=:; echo "${libraries[*]}")
export LD_LIBRARY_PATH

# A cluster that lacks a component misleads, so the end of one is the end of all.
start() {
  local name=$1
  shift
  { "$@" >"log/$name" 2>&1 || true; echo "$name" >>exited; kill -TERM 1; } </dev/null &
}
export -f start
trap 'exit 1' TERM

# The only way in: a loopback port of the host, relayed over a socket file.
start host-relay socat "TCP-LISTEN:$PORT,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512" UNIX-CONNECT:/run/api.sock
exec unshare --net --uts --ipc bash components.sh
