apiVersion: v2
name: cloche
description: A sandbox for code that AI agents write, as replicas of `cloche serve` behind one Service
type: application
version: 0.1.0
appVersion: 0.1.0
# For the preStop hook's `sleep` and the field `appArmorProfile`.
kubeVersion: ">=1.30.0-0"
