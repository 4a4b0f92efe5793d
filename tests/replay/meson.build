test(
  'replay',
  executable(
    'replay_test',
    files(
      'capture_test.cpp',
      'inputs_test.cpp',
      'log_formats_test.cpp',
      'log_rules_test.cpp',
      'log_replay_test.cpp',
      'ordered_log_test.cpp',
      'public_captures_test.cpp',
      'report_test.cpp',
      'suggest_test.cpp',
    ),
    include_directories: include_directories('../../src/replay'),
    dependencies: [gtest, replay_dep],
  ),
  suite: 'unit',
)
