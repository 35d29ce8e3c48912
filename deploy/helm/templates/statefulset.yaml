{{- $name := include "cloche.name" . }}
{{- $drain := .Values.drain }}
{{- if and (ne .Values.tier "wasm") (not .Values.namespaces.enabled) }}
{{- fail (printf "the %s tier needs namespaces.enabled=true" .Values.tier) }}
{{- end }}
{{- if le (int $drain.totalSeconds) (int (add $drain.delaySeconds $drain.requestSeconds)) }}
{{- fail "drain.totalSeconds must leave time to save sandboxes, after delaySeconds and requestSeconds" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "cloche.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "cloche.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cloche.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # Cloche never speaks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $drain.totalSeconds }}
      {{- if .Values.namespaces.enabled }}
      hostUsers: false
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would open every stored file to the group.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: cloche
          image: "{{ required "set image.repository to where you have pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - "--listen={{ .Values.listenAddress }}:3000"
            - --peer={{ $name }}-peers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}.:3000
            - --replicas={{ .Values.replicas }}
            - --state-dir=/var/lib/cloche/state
            - --keys=/etc/cloche/keys
            - --tier={{ .Values.tier }}
            - --max-sandboxes={{ int .Values.maxSandboxes }}
            - --max-memory={{ .Values.maxMemory }}
            - --max-stored={{ .Values.maxStored }}
            - --drain={{ $drain.requestSeconds }}s
            - --pause-on-stop
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: CLOCHE_API_KEY
              valueFrom:
                secretKeyRef:
                  name: {{ include "cloche.operatorKeySecret" . }}
                  key: key
            # Stored sandboxes need the images that they were saved with.
            - name: CLOCHE_CACHE_DIR
              value: /var/lib/cloche/cache
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - name: http
              containerPort: 3000
          # No probe depends on another replica, so the loss of one never takes the others out.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep:
                seconds: {{ $drain.delaySeconds }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            {{- if .Values.namespaces.enabled }}
            # Linux refuses a jail a /proc of its own if parts of the container's are masked.
            procMount: Unmasked
            seccompProfile:
              type: Localhost
              localhostProfile: {{ .Values.namespaces.seccompProfile }}
            {{- with .Values.namespaces.appArmorProfile }}
            appArmorProfile:
              type: Localhost
              localhostProfile: {{ . }}
            {{- end }}
            {{- else }}
            seccompProfile:
              type: RuntimeDefault
            {{- end }}
          volumeMounts:
            - name: state
              mountPath: /var/lib/cloche
            - name: keys
              mountPath: /etc/cloche/keys
              readOnly: true
            - name: tmp
              mountPath: /tmp
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: keys
          secret:
            secretName: {{ include "cloche.tenantKeysSecret" . }}
            optional: true
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "cloche.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
