# A paid API whose customers sign in with an identity provider. docs/plans.md explains each part.
# Headgate stands between the TLS terminator and the servers, where requests are cleartext.
ports: {outside: {interface: eth0}, inside: {interface: eth1}}
inspect: {http: [8080]}
trusted_proxies: [10.0.0.0/24]  # The terminators. Their X-Forwarded-For names the client.
metrics: 127.0.0.1:9464
decision_log: /var/log/headgate/decisions.jsonl

redis:
  url: redis://127.0.0.1:6379   # Turn its persistence on: it holds the month's counts.

jwt:
  keys: https://id.example/.well-known/jwks.json
  issuer: https://id.example
  audience: api

plans:
  from: jwt:tier                # For an exception: headgatectl plan set TENANT paid --for 24h
  default: free                 # For a token that names no tier.
  limits:
    free: [{limit: 5/s, burst: 20}, 1000/month]
    paid: [{limit: 100/s, burst: 200}, 1M/month]

response:
  on_allowed: true              # Clients see their quota fall before they hit it.
  keep_alive: true              # A 429 does not close the terminator's pooled connection.

rules:
  # One budget for each tenant, however often its tokens are refreshed.
  - name: api
    match: {route: /v1/*}
    key: jwt:tenant
    missing_key: refuse
    limit: plan
    costs:
      - {match: {route: /v1/reports/*}, cost: 10}

  # The model's tokens are known only afterwards. 500 are set aside until the response says.
  - name: model-tokens
    match: {route: POST /v1/completions}
    key: jwt:tenant
    limit: [20000/min, 5M/month]
    cost: 500
    cost_header: X-Tokens-Used

  # No tenant keeps more than 20 of a host's requests busy.
  - name: busy
    match: {route: /v1/*}
    count: in_flight
    key: jwt:tenant
    limit: 20

  # Five failed logins, also when the guesses are sent all at once. A good login is refunded.
  - name: bad-logins
    match: {route: POST /login}
    charge_on_status: [401, 403]
    reserve: true
    limit: 5/15min
