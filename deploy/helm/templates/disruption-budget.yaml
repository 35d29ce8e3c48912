apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "cloche.name" . }}
  labels: {{- include "cloche.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "cloche.selector" . | nindent 6 }}
