{{- $stored := dig "data" "PASSWORD" "" (lookup "v1" "Secret" .Release.Namespace .Release.Name) | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  PASSWORD: {{ .Values.password | default $stored | default (randAlphaNum 24) | quote }}
