executable(
  'redis_bench',
  files('../../../tests/redis/appliance.cpp', '../../../tests/redis/server.cpp', 'redis_bench.cpp'),
  include_directories: [redis_private_headers, include_directories('../../../tests/redis')],
  dependencies: [redis_dep, config_dep, http_dep],
)
