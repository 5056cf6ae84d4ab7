{{/* Short enough for the suffixes that a StatefulSet adds. */}}
{{- define "tickring.name" -}}
{{- ternary .Release.Name (printf "%s-tickring" .Release.Name) (contains "tickring" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "tickring.selector" -}}
app.kubernetes.io/name: tickring
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tickring.labels" -}}
{{ include "tickring.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
