limit_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'limit',
    files(
      'account.cpp', 'borrow.cpp', 'core.cpp', 'direct.cpp', 'exact_waits.cpp', 'fleet.cpp', 'key_table.cpp',
      'limiter.cpp', 'log.cpp', 'meter.cpp', 'notice_board.cpp', 'quotas.cpp',
      'share.cpp', 'snapshot.cpp', 'spin_lock.cpp', 'window.cpp',
    ),
    dependencies: base_dep,
  ),
)
