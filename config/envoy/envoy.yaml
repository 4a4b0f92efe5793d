# NOT TESTED with Envoy: it follows Envoy's v3 API, and Headgate's side is tested with calls of the
# same form. Envoy asks by ext_authz, with this in headgate.yaml:
#   decide: {http: unix:/run/headgate/http.sock}
static_resources:
  listeners:
    - address: {socket_address: {address: 0.0.0.0, port_value: 443}}
      filter_chains:
        - transport_socket:
            name: envoy.transport_sockets.tls
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
              common_tls_context:
                alpn_protocols: [h2, http/1.1]
                tls_certificates:
                  - certificate_chain: {filename: /etc/ssl/private/site.pem}
                    private_key: {filename: /etc/ssl/private/site.pem}
          filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                use_remote_address: true  # Envoy then ends X-Forwarded-For with the true client.
                route_config:
                  internal_only_headers: [x-plan]  # A client must not name its own plan.
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes: [{match: {prefix: /}, route: {cluster: app}}]
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      failure_mode_allow: true
                      allowed_headers: {patterns: [{safe_regex: {regex: ".*"}}]}
                      http_service:
                        path_prefix: /envoy
                        # The time-out is longer than any rule's max_delay.
                        server_uri: {uri: "http://headgate", cluster: headgate, timeout: 6s}
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns: [{contains: ratelimit, ignore_case: true}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: headgate
      connect_timeout: 0.1s
      load_assignment:
        cluster_name: headgate
        endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /run/headgate/http.sock}}}}]}]
    - name: app
      load_assignment:
        cluster_name: app
        endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /run/app/http.sock}}}}]}]
