# The protocol stands alone, so that headgatectl links nothing of the appliance.
control_protocol_needs = [base_dep, fmt, json]
control_protocol_dep = declare_dependency(
  dependencies: control_protocol_needs,
  link_with: static_library(
    'control_protocol',
    files('client.cpp', 'protocol.cpp'),
    dependencies: control_protocol_needs,
    override_options: ['optimization=1'],
  ),
)

control_needs = [
  config_dep,
  control_protocol_dep,
  engine_dep,
  http_dep,
  policy_dep,
  redis_dep,
  spdlog,
  dependency('prometheus-cpp-core', include_type: 'system'),
]
control_dep = declare_dependency(
  dependencies: control_needs,
  link_with: static_library(
    'control',
    files(
      'ban_commands.cpp',
      'controller.cpp',
      'decision_log.cpp',
      'deny_files.cpp',
      'explain.cpp',
      'fleet_status.cpp',
      'key_commands.cpp',
      'listener.cpp',
      'metrics.cpp',
      'outlets.cpp',
      'server.cpp',
      'stats.cpp',
      'top.cpp',
    ),
    dependencies: control_needs,
    # Nothing here is hot, and the JSON library's templates are slow to optimise.
    override_options: ['optimization=1'],
  ),
)
