apiVersion: v2
name: http-activator
description: Holds requests for idle Services, wakes their workloads and replays the requests.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.25.0-0"
