# docs/guides/kubernetes.md explains these.

image:
  # Where you have pushed the image of `cloche serve`. It has no default.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 3

# A Secret whose entry `key` is the operator's key. Empty: the chart makes one, and keeps it.
operatorKeySecret: ""
# A Secret of the files that `cloche keys create --keys DIR` writes. It may be made later.
# Empty: the StatefulSet's name and "-keys".
tenantKeysSecret: ""

# The tier of the default template. Any but wasm needs `namespaces.enabled`.
tier: wasm
# These three are for each replica.
maxSandboxes: 64
maxMemory: 6G
maxStored: 16G
# Further flags of `cloche serve`, such as ["--allow-host", "@pip"].
extraArgs: []
# Further variables, such as OTEL_EXPORTER_OTLP_ENDPOINT, in the form of a container's `env`.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# What the native tiers need: a user namespace for the pod, and two profiles on each node.
namespaces:
  enabled: false
  # deploy/seccomp.json, below the kubelet's folder of profiles.
  seccompProfile: cloche.json
  # The name of deploy/apparmor/cloche-container. Empty, for nodes without AppArmor.
  appArmorProfile: cloche-container

# Leave room above maxMemory for the server's own.
resources:
  requests:
    cpu: "1"
    memory: 9Gi
  limits:
    memory: 9Gi

storage:
  size: 32Gi
  # Empty: the cluster's default.
  className: ""

service:
  type: ClusterIP
  port: 3000
  annotations: {}
# "[::]" on a cluster with IPv6.
listenAddress: 0.0.0.0
clusterDomain: cluster.local

drain:
  # How long a stopping pod goes on serving, so that the Service has dropped it first.
  delaySeconds: 5
  # How long open requests then have.
  requestSeconds: 20
  # The whole stop, which includes saving each sandbox.
  totalSeconds: 300

disruptionBudget:
  maxUnavailable: 1

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
