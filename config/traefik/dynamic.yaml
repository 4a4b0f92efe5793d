# Traefik asks Headgate by forwardAuth. For its file provider, with an entry point `websecure` and
# this in headgate.yaml:
#   decide: {http: 127.0.0.1:9400}
# When Headgate fails, Traefik answers 500. It adds no quota headers to an admitted response.
http:
  middlewares:
    # Headgate believes these headers, so none may come from the client. Traefik itself would take
    # the port from the client's Host. An empty value removes a header.
    headgate-headers:
      headers:
        customRequestHeaders:
          X-Forwarded-Port: "443"
          X-Forwarded-Method: ""
          X-Forwarded-Host: ""
          X-Forwarded-Uri: ""
          X-Plan: ""
    headgate:
      forwardAuth:
        address: http://127.0.0.1:9400/check
        trustForwardHeader: true  # The entry point has removed those of untrusted clients.
  routers:
    site:
      entryPoints: [websecure]
      rule: PathPrefix(`/`)
      tls: {}
      middlewares: [headgate-headers, headgate]
      service: app
  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8080
