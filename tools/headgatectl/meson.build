# All that needs no terminal, socket or command line, so that tests can link it.
ctl_needs = [control_protocol_dep, dependency('libcurl', include_type: 'system')]
ctl_dep = declare_dependency(
  include_directories: include_directories('..'),
  dependencies: ctl_needs,
  link_with: static_library(
    'ctl',
    files(
      'access_view.cpp',
      'answer_view.cpp',
      'http_client.cpp',
      'key_list.cpp',
      'probe.cpp',
      'probe_view.cpp',
      'retry.cpp',
      'stats_view.cpp',
      'text.cpp',
      'top_view.cpp',
    ),
    dependencies: ctl_needs,
    override_options: ['optimization=1'],
  ),
)

headgatectl_sources = files(
  'bans_command.cpp',
  'main.cpp',
  'probe_command.cpp',
  'questions.cpp',
  'stats_command.cpp',
  'top_command.cpp',
  'usage_command.cpp',
)
headgatectl_needs = [command_line_dep, ctl_dep, dependency('ncursesw', include_type: 'system')]
