base_needs = [dependency('nettle', include_type: 'system'), threads]
base_dep = declare_dependency(
  include_directories: headers,
  dependencies: base_needs,
  link_with: static_library(
    'base',
    files('address.cpp', 'doorbell.cpp', 'hash.cpp', 'sha256.cpp', 'table_memory.cpp'),
    include_directories: headers,
    dependencies: base_needs,
  ),
)
