redis_scripts = configuration_data()
foreach name : ['access', 'announce', 'count', 'heartbeat', 'plans']
  redis_scripts.set(name, import('fs').read('lua' / name + '.lua'))
endforeach

redis_private_headers = include_directories('.')
redis_needs = [
  base_dep,
  limit_dep,
  policy_dep,
  fmt,
  spdlog,
  dependency('hiredis', include_type: 'system'),
  dependency('openssl', version: '>=3.0', include_type: 'system'),
]
redis_dep = declare_dependency(
  dependencies: redis_needs,
  link_with: static_library(
    'redis',
    files(
      'access_feed.cpp',
      'batch.cpp',
      'clear_feed.cpp',
      'client.cpp',
      'command.cpp',
      'connection.cpp',
      'discovery.cpp',
      'blocking_client.cpp',
      'exact_calls.cpp',
      'fleet_thread.cpp',
      'key_queries.cpp',
      'layout.cpp',
      'plan_reader.cpp',
      'plan_watch.cpp',
      'probe.cpp',
      'reconciler.cpp',
      'resolver.cpp',
      'session.cpp',
      'shards.cpp',
      'spent_feed.cpp',
      'sync.cpp',
      'sync_thread.cpp',
      'tls.cpp',
    ),
    configure_file(input: 'scripts.cpp.in', output: 'scripts.cpp', configuration: redis_scripts),
    dependencies: redis_needs,
  ),
)
