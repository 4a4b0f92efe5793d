# In front of the TLS terminator. Requests on port 443 are encrypted here, so it is connections,
# handshakes and packets that are counted.
ports:
  outside: {interface: eth0}
  inside: {interface: eth1}
  on_exit: bypass           # Traffic keeps crossing while Headgate is down.
exempt: [192.0.2.0/24]      # Monitoring.
deny: [198.51.100.7]

rules:
  - {name: new-connections, count: connections, limit: 50/s, burst: 200}
  - {name: open-connections, count: open_connections, limit: 500}

  - name: handshakes
    count: handshakes
    match: {host: "*.example.com"}  # The TLS server name.
    limit: 20/s
    ban: {after: 100, within: 1min, for: 10min}

  # One TLS library seen from one network. A dry run only reports.
  - name: fingerprints
    count: handshakes
    key: [ja4, ip:24/48]
    limit: 200/s
    dry_run: true

  # TCP and QUIC alike.
  - {name: upload, count: bytes, match: {port: 443}, limit: 200Mbit/s, burst: 10MB}

  # Port 80 is cleartext. Bursts are spread out rather than refused.
  - {name: smooth, algorithm: leaky_bucket, limit: 50/s, queue: 100, max_delay: 2s}
