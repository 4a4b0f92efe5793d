import_needs = [base_dep, config_dep, fmt]
import_dep = declare_dependency(
  dependencies: import_needs,
  link_with: static_library(
    'import',
    files(
      'clients.cpp', 'directive.cpp', 'draft.cpp', 'host_map.cpp', 'ledger.cpp', 'lexer.cpp',
      'limit_conn.cpp', 'limit_req.cpp', 'nginx.cpp', 'path_map.cpp', 'region.cpp', 'site.cpp',
      'zone_key.cpp', 'zones.cpp',
    ),
    dependencies: import_needs,
  ),
)
