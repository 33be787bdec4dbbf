{{- define "poolwarden.name" -}}
{{- ternary .Release.Name (printf "%s-poolwarden" .Release.Name) (contains "poolwarden" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "poolwarden.selector" -}}
app.kubernetes.io/name: poolwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "poolwarden.labels" -}}
{{ include "poolwarden.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
