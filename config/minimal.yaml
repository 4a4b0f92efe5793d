# Each client address may send 100 requests a second to port 80.
ports:
  outside: {interface: eth0}  # Faces the clients.
  inside: {interface: eth1}   # Faces the servers.
rules:
  - {name: per-client, limit: 100/s}
