policy_test = executable(
  'policy_test',
  files(
    'access_list_test.cpp',
    'ban_test.cpp',
    'charging_test.cpp',
    'claimed_plan_test.cpp',
    'keys_test.cpp',
    'list_test.cpp',
    'matcher_test.cpp',
    'operator_test.cpp',
    'readings_test.cpp',
    'reload_test.cpp',
    'reply_test.cpp',
    'rollout_test.cpp',
    'shortcuts_test.cpp',
    'store_test.cpp',
    'token_test.cpp',
    'verdict_test.cpp',
  ),
  include_directories: include_directories('../../src'),
  dependencies: [gtest, policy_dep],
)
test('policy', policy_test, args: '--gtest_filter=-Reloads.*:Tokens.*', suite: 'unit')
test('policy-threads', policy_test, args: '--gtest_filter=Reloads.*:Tokens.*', suite: ['unit', 'threads'])
