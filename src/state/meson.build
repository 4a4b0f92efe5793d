state_needs = [base_dep, limit_dep, policy_dep, fmt, spdlog, dependency('zlib', include_type: 'system')]
state_dep = declare_dependency(
  dependencies: state_needs,
  link_with: static_library(
    'state',
    files('saver.cpp', 'state_directory.cpp', 'state_files.cpp'),
    dependencies: state_needs,
  ),
)
