redis_private_headers = include_directories('.')
redis_needs = [base_dep, dependency('hiredis', include_type: 'system')]
redis_dep = declare_dependency(
  dependencies: redis_needs,
  link_with: static_library(
    'redis',
    files('client.cpp', 'command.cpp', 'connection.cpp', 'discovery.cpp', 'resolver.cpp'),
    dependencies: redis_needs,
  ),
)
