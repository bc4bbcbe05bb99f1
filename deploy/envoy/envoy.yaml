# Envoy before one application, with the activator at a lower priority.
#
# Replace the two names under load_assignment. The first is the application's
# Service, or any address that stops accepting connections while it is idle.
static_resources:
  listeners:
    - name: public
      address:
        socket_address: {address: 0.0.0.0, port_value: 8080}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: public
                use_remote_address: true
                upgrade_configs:
                  - upgrade_type: websocket
                # A held request is silent. This is above the activator's
                # holdTimeout (2m) plus its responseTimeout (5m).
                stream_idle_timeout: 450s
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: app
                            # The default, 15s, would end a hold, and any value
                            # would cut a long stream.
                            timeout: 0s
                            # Until the health check notices, a request that was
                            # never sent is tried again at the next priority.
                            retry_policy:
                              retry_on: connect-failure
                              num_retries: 3
                              retry_priority:
                                name: envoy.retry_priorities.previous_priorities
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.retry.priority.previous_priorities.v3.PreviousPrioritiesConfig
                                  update_frequency: 1
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: app
      type: STRICT_DNS
      connect_timeout: 0.5s
      load_assignment:
        cluster_name: app
        endpoints:
          - priority: 0
            lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: shop.web.svc.cluster.local, port_value: 80}
          - priority: 1
            lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: http-activator.http-activator.svc.cluster.local, port_value: 8080}
      # A bare connect wakes nothing; an HTTP check would.
      health_checks:
        - tcp_health_check: {}
          timeout: 0.5s
          interval: 1s
          no_traffic_interval: 1s
          unhealthy_threshold: 1
          healthy_threshold: 1
      # The defaults, 1,024 requests and 3 retries, are far below the activator's maxHeld.
      circuit_breakers:
        thresholds:
          - max_connections: 10000
            max_pending_requests: 10000
            max_requests: 10000
            max_retries: 10000
