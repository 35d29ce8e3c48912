apiVersion: v1
kind: Service
metadata:
  name: {{ include "cloche.name" . }}
  labels: {{- include "cloche.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "cloche.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
---
# Its name has the address of every replica, including those that are starting or stopping.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "cloche.name" . }}-peers
  labels: {{- include "cloche.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "cloche.selector" . | nindent 4 }}
  ports:
    - name: peers
      port: 3000
      targetPort: http
