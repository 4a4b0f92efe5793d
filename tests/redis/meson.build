test(
  'redis',
  executable(
    'redis_test',
    files(
      'appliance.cpp',
      'client_test.cpp',
      'fleet_test.cpp',
      'outage_test.cpp',
      'probe_test.cpp',
      'relay.cpp',
      'script_test.cpp',
      'server.cpp',
      'topologies.cpp',
    ),
    cpp_args: '-DHEADGATE_REDIS_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/redis.md'),
    include_directories: redis_private_headers,
    dependencies: [gtest, redis_dep, config_dep, http_dep],
  ),
  suite: 'service',
  timeout: 300,
)
