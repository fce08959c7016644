# PgBouncer in front of postgres.yaml, with its default wait after a failed login.
apiVersion: v1
kind: Secret
metadata:
  name: pooler
stringData:
  users.txt: |
    "postgres" "change-me"
  pgbouncer.ini: |
    [databases]
    * = host=db
    [pgbouncer]
    listen_addr = *
    listen_port = 5432
    unix_socket_dir =
    auth_type = scram-sha-256
    auth_file = /etc/pgbouncer/users.txt
    pool_mode = transaction
---
apiVersion: v1
kind: Service
metadata:
  name: pooler
spec:
  selector: { app: pooler }
  ports: [{ port: 5432 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pooler
spec:
  selector:
    matchLabels: { app: pooler }
  template:
    metadata:
      labels: { app: pooler }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: pgbouncer
          image: pgbouncer:1
          readinessProbe: { tcpSocket: { port: 5432 }, periodSeconds: 1 }
          volumeMounts: [{ name: settings, mountPath: /etc/pgbouncer }]
      volumes: [{ name: settings, secret: { secretName: pooler } }]
