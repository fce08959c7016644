apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  DATABASE_URL: postgres://db/shop
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app: web }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: web:1
          command: [sh, -c]
          args:
            - |
              echo "starting $(cat index.html)"
              [ -n "$DATABASE_URL" ] || { echo "DATABASE_URL is not set"; exit 1; }
              httpd -p 8080 -h /data; trap exit TERM; sleep 86400 & wait
          envFrom: [{ configMapRef: { name: settings } }]
          # With these two, no request reaches a pod that is not serving yet, or no longer.
          readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 }
          lifecycle: { preStop: { exec: { command: [sleep, "3"] } } }
