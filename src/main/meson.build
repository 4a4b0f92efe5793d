# A library of its own, so that CLI11 is compiled once for both programs, and not optimised.
command_line_dep = declare_dependency(
  include_directories: headers,
  link_with: static_library(
    'command_line',
    files('command_line.cpp'),
    include_directories: headers,
    dependencies: dependency('CLI11', include_type: 'system'),
    override_options: ['optimization=0'],
  ),
)

headgate_sources = files(
  'check.cpp',
  'detach.cpp',
  'doctor.cpp',
  'guard.cpp',
  'import.cpp',
  'kernel_hooks.cpp',
  'main.cpp',
  'replay.cpp',
  'run.cpp',
  'ways_in.cpp',
  'wire.cpp',
)
headgate_needs = [
  base_dep,
  bpf_dep,
  config_dep,
  decide_dep,
  dpdk_dep,
  fmt,
  import_dep,
  policy_dep,
  redis_dep,
  replay_dep,
  spdlog,
  state_dep,
  dependency('libsystemd', include_type: 'system'),
  # The less optimised come last. The linker keeps the first copy of each template, such as
  # std::string's append, for the whole program.
  control_dep,
  command_line_dep,
]
