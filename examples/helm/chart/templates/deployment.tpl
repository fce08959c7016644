apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: app
          image: {{ .Values.image | quote }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
          readinessProbe:
            httpGet:
              port: {{ .Values.port }}
            periodSeconds: 2
            timeoutSeconds: 5
