apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "poolwarden.name" . }}
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
data:
  poolwarden.toml: {{ toJson .Values.settings }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "poolwarden.name" . }}
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "poolwarden.name" . }}
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a process that is not ready has the most to tell
  selector: {{- include "poolwarden.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
