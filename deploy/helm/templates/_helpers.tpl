{{/* A pod's name and its label of revision must each fit in 63 characters. */}}
{{- define "cloche.name" -}}
{{- $name := ternary .Release.Name (printf "%s-cloche" .Release.Name) (contains "cloche" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "cloche.selector" -}}
app.kubernetes.io/name: cloche
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cloche.labels" -}}
{{ include "cloche.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "cloche.operatorKeySecret" -}}
{{ .Values.operatorKeySecret | default (printf "%s-operator" (include "cloche.name" .)) }}
{{- end }}

{{- define "cloche.tenantKeysSecret" -}}
{{ .Values.tenantKeysSecret | default (printf "%s-keys" (include "cloche.name" .)) }}
{{- end }}
