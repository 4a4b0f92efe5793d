test('base', executable('base_test', 'base_test.cpp', dependencies: [gtest, base_dep]),
     suite: ['unit', 'threads'], timeout: 120)
