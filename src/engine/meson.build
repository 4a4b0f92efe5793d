engine_dep = declare_dependency(
  dependencies: [flow_dep, policy_dep, tls_dep],
  link_with: static_library(
    'engine',
    files(
      'client_bytes.cpp', 'client_reader.cpp', 'client_side.cpp', 'endpoints.cpp', 'engine.cpp',
      'eviction.cpp', 'held_frames.cpp', 'lifecycle.cpp', 'opening.cpp', 'pick_up.cpp',
      'refusals.cpp', 'response_reader.cpp', 'server_side.cpp', 'snapshot.cpp', 'source_check.cpp',
      'splicer.cpp', 'stats.cpp', 'tracker.cpp',
    ),
    dependencies: [flow_dep, policy_dep, tls_dep],
  ),
)
