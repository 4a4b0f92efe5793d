redis_test = executable(
  'redis_test',
  files(
    'access_feed_test.cpp',
    'appliance.cpp',
    'client_test.cpp',
    'fleet_test.cpp',
    'outage_test.cpp',
    'plans_test.cpp',
    'probe_test.cpp',
    'relay.cpp',
    'script_test.cpp',
    'server.cpp',
    'tls_test.cpp',
    'topologies.cpp',
  ),
  cpp_args: '-DHEADGATE_REDIS_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/redis.md'),
  link_args: '-Wl,--wrap=getaddrinfo',
  include_directories: redis_private_headers,
  dependencies: [gtest, redis_dep, config_dep, http_dep],
)

# Where workers, the control thread and the sync thread meet.
threaded = 'GlobalBans.*:Fleet.Exact*:Fleet.AClear*:Fleet.AReload*:Notices.*:Plans.*:Outage.*'
test(
  'redis-threads',
  redis_test,
  args: '--gtest_filter=' + threaded,
  suite: ['service', 'threads'],
  timeout: 300,
)
test('redis', redis_test, args: '--gtest_filter=-' + threaded, suite: 'service', timeout: 300)
