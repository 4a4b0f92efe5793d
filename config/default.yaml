# Headgate answers the TLS terminator on this host. See headgate.yaml(5), and terminators.md in
# /usr/share/doc/headgate. To sit on the wire instead, start from config/minimal.yaml there.
decide:
  module: unix:/run/headgate/nginx.sock  # nginx, with libnginx-mod-http-headgate.
  spoe: unix:/run/headgate/spoe.sock     # HAProxy.
  http: unix:/run/headgate/http.sock     # Caddy, nginx's auth_request, applications.
  # Only this group may connect. First run: adduser headgate www-data
  # group: www-data

# Drops denied and banned clients in this interface's driver.
# ports: {guard: [eth0]}

state_dir: /var/lib/headgate

rules:
  # `headgatectl stats` shows what this would refuse. Remove dry_run to enforce it.
  # getting-started.md in /usr/share/doc/headgate shows how to choose a limit.
  - {name: per-client, limit: 100/s, dry_run: true}
