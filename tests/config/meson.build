test(
  'config',
  executable(
    'config_test',
    files(
      'blocklist_test.cpp',
      'check_test.cpp',
      'load_test.cpp',
      'plans_test.cpp',
      'refusal_test.cpp',
      'sections_test.cpp',
      'units_test.cpp',
    ),
    cpp_args: '-DHEADGATE_SOURCE="@0@"'.format(meson.project_source_root()),
    dependencies: [gtest, config_dep],
  ),
  suite: 'unit',
)
