config_needs = [
  base_dep,
  fmt,
  dependency('libhs', include_type: 'system'),
  dependency('yaml-cpp', include_type: 'system'),
]
config_dep = declare_dependency(
  dependencies: config_needs,
  link_with: static_library(
    'config',
    files(
      'check.cpp',
      'document.cpp',
      'load.cpp',
      'names.cpp',
      'pattern.cpp',
      'read_decide.cpp',
      'read_host.cpp',
      'read_jwt.cpp',
      'read_limits.cpp',
      'read_match.cpp',
      'read_plans.cpp',
      'read_ports.cpp',
      'read_redis.cpp',
      'read_response.cpp',
      'read_rules.cpp',
      'rules.cpp',
      'text.cpp',
      'units.cpp',
      'value.cpp',
    ),
    dependencies: config_needs,
  ),
)
