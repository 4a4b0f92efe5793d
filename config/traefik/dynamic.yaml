# Traefik asks Headgate by forwardAuth. For its file provider, with an entry point `websecure` and
# this in headgate.yaml:
#   decide: {http: 127.0.0.1:9400}
# When Headgate fails, Traefik answers 500. It adds no quota headers to an admitted response.
http:
  middlewares:
    headgate:
      forwardAuth:
        address: http://127.0.0.1:9400/check
        trustForwardHeader: false
  routers:
    site:
      entryPoints: [websecure]
      rule: PathPrefix(`/`)
      tls: {}
      middlewares: [headgate]
      service: app
  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8080
