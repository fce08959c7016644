apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migration
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migration
          image: {{ .Values.migration.image | quote }}
          command: [sh, -c, {{ .Values.migration.script | quote }}]
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
