apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/volume-plugins
clusterDomain: cluster.local
clusterDNS: [10.244.0.1]
maxPods: 250
# Pulls of missing tags would otherwise fail with "pull QPS exceeded" when tests run side by side.
registryPullQPS: 0

# The kubelet's port exists only on the sandbox's own network.
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }

# There are no cgroups to manage.
featureGates: { KubeletInUserNamespace: true }
cgroupsPerQOS: false
enforceNodeAllocatable: []

# The host's swap, memory and disk are not this node's to judge, and a collected image could not be pulled again.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: { memory.available: 0%, nodefs.available: 0%, imagefs.available: 0% }
imageGCHighThresholdPercent: 100
