jwt_test = executable('jwt_test', files('cache_test.cpp', 'token_test.cpp'), dependencies: [gtest, jwt_dep])
test('jwt', jwt_test, args: '--gtest_filter=-Cache.*', suite: 'unit')
test('jwt-threads', jwt_test, args: '--gtest_filter=Cache.*', suite: ['unit', 'threads'], timeout: 120)
