#!/usr/bin/env bash
# What the first process becomes once it has a network of its own, with no way out.
set -euo pipefail
trap 'exit 1' TERM
node_ip=10.244.0.1

busybox hostname sandbox
busybox ip link set lo up
busybox ip link add pods type bridge
# Left unset, a bridge takes the lowest address of its ports. The pods' gateway would then change as pods come and go, and
# their packets to it would be dropped for the seconds that their ARP caches take to notice.
busybox ip link set pods address 02:00:0a:f4:00:01
busybox ip address add "$node_ip/16" dev pods
busybox ip link set pods up
# Without a route, packets for a Service address are dropped before kube-proxy's rules see them.
busybox ip route add default dev pods
echo 1 >/proc/sys/net/ipv4/ip_forward
if ! echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables; then
  echo 'Services need the bridge filter. Run: sudo modprobe br_netfilter' >&2
  exit 1
fi

# A registry with nothing in it, so that an unknown tag is "not found" instead of a network error.
mkdir /run/registry
start registry busybox httpd -f -p 127.0.0.1:5000 -h /run/registry
start containerd containerd --config containerd.toml
start etcd etcd --data-dir /var/lib/etcd --unsafe-no-fsync
start node-relay socat UNIX-LISTEN:/run/api.sock,fork,backlog=512 "TCP:127.0.0.1:$PORT,nodelay"
start kube-apiserver kube-apiserver \
  --etcd-servers http://127.0.0.1:2379 \
  --secure-port "$PORT" --advertise-address "$node_ip" \
  --tls-cert-file server.crt --tls-private-key-file server.key \
  --client-ca-file ca.crt --token-auth-file tokens.csv --authorization-mode RBAC \
  --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file server.crt --service-account-signing-key-file server.key \
  --service-cluster-ip-range 10.96.0.0/16 --kubelet-preferred-address-types InternalIP

after_api() {
  until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.3; done
  "$@"
}
start_client() { start "$1" after_api "$@"; }

start_client kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --root-ca-file ca.crt --service-account-private-key-file server.key \
  --kube-api-qps 500 --kube-api-burst 1000 \
  --flex-volume-plugin-dir /var/lib/volume-plugins
# The scheduler can miss that a pod's claim has been bound, and by default then looks again only after five minutes.
start_client kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --pod-max-in-unschedulable-pods-duration 1s
start_client kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip "$node_ip"
# The zeros keep kube-proxy from setting kernel parameters that belong to the host.
start_client kube-proxy --kubeconfig kubeconfig --proxy-mode nftables --cluster-cidr 10.244.0.0/16 \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
start_client coredns -conf Corefile
start provisioner after_api bash provisioner.sh

# The starter sends a line if the cluster is to outlive it. If it ends without one, the input ends, and so does all of this.
read -r _
wait
