{{- if not .Values.operatorKeySecret }}
{{- $name := include "cloche.operatorKeySecret" . }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "cloche.labels" . | nindent 4 }}
  annotations:
    # It stays for as long as the volumes do.
    helm.sh/resource-policy: keep
data:
  # Some releases of E2B's SDKs take a key of no other shape.
  key: {{ dig "data" "key" (printf "e2b_%s" (randBytes 32 | sha256sum | trunc 40) | b64enc) $earlier }}
{{- end }}
