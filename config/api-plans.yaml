# An API with paid plans, on several hosts that share one Redis. Headgate stands between the TLS
# terminator and the servers, where requests are cleartext.
ports: {outside: {interface: eth0}, inside: {interface: eth1}}
inspect: {http: [8080]}
trusted_proxies: [10.0.0.0/24]  # The terminators. Their X-Forwarded-For names the client.
metrics: 127.0.0.1:9464

redis:
  url: redis://127.0.0.1:6379   # With a password: redis://:${REDIS_PASSWORD}@host
  on_failure: local             # Without Redis, each host enforces its share.

plans:
  limits:
    free: 10/min
    paid: {limit: 1000/min, burst: 50}
    internal: unlimited
  keys: {demo-key: paid}        # For the rest: headgatectl plan set KEY PLAN
  default: free

response:
  on_allowed: true              # Clients see their quota fall before they hit it.
  keep_alive: true              # A 429 does not close the terminator's pooled connection.

rules:
  - name: api
    match: {route: /api/*}
    except: {path: /api/health}
    key: header:X-API-Key
    limit: plan

  # Expensive, so never one too many, at the price of a round trip to Redis.
  - name: exports
    match: {route: POST /api/exports}
    key: header:X-API-Key
    algorithm: fixed_window
    limit: 25/day
    scope: exact

  # Only failed attempts count. Each is reserved first, so parallel guesses get no further.
  - name: bad-logins
    match: {route: /login}
    charge_on_status: [401, 403]
    reserve: true
    limit: 5/15min
