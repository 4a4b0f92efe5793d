flow_dep = declare_dependency(
  dependencies: [net_dep, http_dep],
  link_with: static_library(
    'flow',
    files('connection_table.cpp', 'deadlines.cpp', 'held_frames.cpp', 'journal.cpp', 'splice.cpp'),
    dependencies: [net_dep, http_dep],
  ),
)
