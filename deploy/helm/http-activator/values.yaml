image:
  # No image is published: build one from deploy/Dockerfile and name it here.
  repository: http-activator
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# The namespaces to serve, each through a Role. Empty serves the whole cluster,
# through a ClusterRole.
namespaces: []

rbac:
  # Further kinds that may be woken. Each gets get and update on its /scale.
  #   - {group: argoproj.io, resource: rollouts}
  scalableKinds: []
  # Also clear the annotations that `oc idle` leaves on a ReplicationController
  # or DeploymentConfig. Waking does not need it, and the right to patch a
  # workload is the right to change what it runs.
  patchWorkloads: false

steering:
  # Point idle Services at the activator with EndpointSlices. Turn it off if
  # your router uses the activator as its fallback upstream instead.
  enabled: true
  # Each steered Service port gets a listener in this range.
  firstPort: 20000
  lastPort: 29999
  # How long a stopping replica waits for routers, once it has left the slices.
  lingerSeconds: 6

# The pods' ports; the Service has them as 8080 and 9090. They are unusual ones
# because a Route's numeric targetPort makes the activator listen on that number.
ports:
  http: 18080
  admin: 19090

drain:
  # How long a stopping replica goes on accepting while its readiness fails.
  delaySeconds: 5
  # Keep this above the longest holdTimeout.
  timeoutSeconds: 150

# Held request bodies: in memory up to this much, then on the spool volume.
spool:
  memoryMiB: 128
  diskMiB: 4096

# The rest of the configuration file, such as defaults and forwardedHeaders.
# Changes are reloaded as the pods run, but tls and backendCA need a restart.
# The chart's flags override listen, admin, limits.memory, limits.disk and
# limits.spoolDir: use ports and spool above.
config: {}

# The address of Prometheus, for Services whose activity is a query.
prometheusURL: ""

extraArgs: []

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

networkPolicy:
  enabled: true
  # Who may send requests, as NetworkPolicy peers. Whoever may can reach every
  # Service that the activator serves. The default admits routers only: add the
  # namespaces of callers that use an idle Service's cluster IP.
  clients:
    - namespaceSelector:
        matchLabels:
          policy-group.network.openshift.io/ingress: ""
    - namespaceSelector:
        matchLabels:
          http-activator/client: "true"
  # Who may read the admin port, which names Services and pods.
  monitors:
    - namespaceSelector:
        matchLabels:
          network.openshift.io/policy-group: monitoring
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 30s
  labels: {}

priorityClassName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
