#!/usr/bin/env bash
# Gives each claim a folder as a `local` volume. Kubernetes' own provisioner makes `hostPath` volumes, and the kubelet
# does not apply fsGroup to those.
set -uo pipefail
provisioner=rollwright.dev/sandbox
folders=/var/lib/volumes
mkdir -p $folders

# Each watch starts with a full list, so ending it now and then retries whatever failed.
watch() {
  while :; do
    kubectl get "$1" --all-namespaces --watch --request-timeout=60s --output "jsonpath=$2{'\n'}"
    sleep 0.3
  done
}

provision() {
  local uid namespace name phase class size modes wanted
  while IFS='|' read -r uid namespace name phase class size modes wanted; do
    [[ $phase == Pending && $wanted == "$provisioner" && ! -d $folders/pvc-$uid ]] || continue
    mkdir -m 755 "$folders/pvc-$uid"
    kubectl create --validate=false --filename - <<EOF || rmdir "$folders/pvc-$uid"
apiVersion: v1
kind: PersistentVolume
metadata:
  name: pvc-$uid
  annotations: { pv.kubernetes.io/provisioned-by: $provisioner }
spec:
  claimRef: { apiVersion: v1, kind: PersistentVolumeClaim, namespace: "$namespace", name: "$name", uid: "$uid" }
  storageClassName: "$class"
  capacity: { storage: "$size" }
  accessModes: $modes
  persistentVolumeReclaimPolicy: Delete
  local: { path: $folders/pvc-$uid }
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [sandbox] }]
EOF
  done
}

reclaim() {
  local name state
  while read -r name state; do
    [[ $state == 'Released Delete' && -d $folders/$name ]] || continue
    kubectl delete persistentvolume "$name" --ignore-not-found --wait=false && rm -rf "${folders:?}/$name"
  done
}

claim='{.metadata.uid}|{.metadata.namespace}|{.metadata.name}|{.status.phase}|{.spec.storageClassName}'
claim+='|{.spec.resources.requests.storage}|{.spec.accessModes}'
claim+='|{.metadata.annotations.volume\.kubernetes\.io/storage-provisioner}'
watch persistentvolumeclaims "$claim" | provision &
watch persistentvolumes '{.metadata.name} {.status.phase} {.spec.persistentVolumeReclaimPolicy}' | reclaim &
wait -n
