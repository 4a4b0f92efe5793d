test(
  'redis',
  executable(
    'redis_test',
    files('client_test.cpp', 'relay.cpp', 'server.cpp', 'topologies.cpp'),
    include_directories: redis_private_headers,
    dependencies: [gtest, redis_dep],
  ),
  suite: 'service',
  timeout: 300,
)
