import_needs = [base_dep, config_dep, fmt, dependency('libpcre2-8', include_type: 'system')]
import_dep = declare_dependency(
  dependencies: import_needs,
  link_with: static_library(
    'import',
    files(
      'addresses.cpp', 'clients.cpp', 'comparer.cpp', 'directive.cpp', 'draft.cpp', 'host_map.cpp',
      'grades.cpp', 'lexer.cpp', 'limits.cpp', 'match_yaml.cpp', 'nginx.cpp', 'coverage.cpp',
      'path_map.cpp', 'placement.cpp', 'redirects.cpp', 'refusal.cpp', 'regex.cpp',
      'request_set.cpp', 'shape.cpp', 'site.cpp', 'stream_limits.cpp', 'text.cpp', 'tracer.cpp',
      'variables.cpp', 'zone_key.cpp', 'zones.cpp',
    ),
    dependencies: import_needs,
    override_options: ['optimization=1'],  # Nothing here is hot, and -O3 takes a minute.
  ),
)
