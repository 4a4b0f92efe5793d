engine_dep = declare_dependency(
  dependencies: [flow_dep, policy_dep, tls_dep],
  link_with: static_library(
    'engine',
    files(
      'client_segments.cpp', 'client_stream.cpp', 'engine.cpp', 'eviction.cpp', 'extras.cpp',
      'holding.cpp', 'lifecycle.cpp', 'opening.cpp', 'refusal.cpp', 'requests.cpp',
      'server_segments.cpp', 'server_stream.cpp', 'splicing.cpp', 'stats.cpp', 'timers.cpp',
    ),
    dependencies: [flow_dep, policy_dep, tls_dep],
  ),
)
