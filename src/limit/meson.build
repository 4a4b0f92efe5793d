limit_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'limit',
    files(
      'account.cpp', 'core.cpp', 'fleet.cpp', 'host.cpp', 'ledger.cpp', 'log.cpp', 'meter.cpp',
      'notice_board.cpp', 'quotas.cpp', 'share.cpp', 'spin_lock.cpp', 'waits.cpp', 'window.cpp',
    ),
    dependencies: base_dep,
  ),
)
