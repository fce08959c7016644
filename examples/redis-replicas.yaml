# A Redis primary and a StatefulSet of its replicas, laid out as Bitnami's chart does it.
apiVersion: v1
kind: Service
metadata:
  name: peers
spec:
  clusterIP: None
  selector: { app: cache }
---
apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  selector: { app: cache, role: primary }
  ports: [{ port: 6379 }]
---
apiVersion: v1
kind: Service
metadata:
  name: reads
spec:
  selector: { app: cache, role: replica }
  ports: [{ port: 6379 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
spec:
  serviceName: peers
  selector:
    matchLabels: { app: cache, role: primary }
  template:
    metadata:
      labels: { app: cache, role: primary }
    spec:
      containers:
        - name: redis
          image: redis:7.0.12
          args: [redis-server, --protected-mode, "no", --appendonly, "yes", --repl-diskless-sync-delay, "1"]
          readinessProbe: { tcpSocket: { port: 6379 }, periodSeconds: 1 }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: reads
spec:
  replicas: 2
  podManagementPolicy: Parallel
  serviceName: peers
  selector:
    matchLabels: { app: cache, role: replica }
  template:
    metadata:
      labels: { app: cache, role: replica }
    spec:
      containers:
        - name: redis
          image: redis:7.0.12
          args: [redis-server, --protected-mode, "no", --replicaof, cache-0.peers, "6379"]
          readinessProbe:
            exec: { command: [sh, -c, "redis-cli info replication | grep -q link_status:up"] }
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
