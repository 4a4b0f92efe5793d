flow_dep = declare_dependency(
  dependencies: [net_dep, http_dep],
  link_with: static_library(
    'flow',
    files('connection_table.cpp', 'deadlines.cpp', 'retransmit_store.cpp', 'splice.cpp'),
    dependencies: [net_dep, http_dep],
  ),
)
