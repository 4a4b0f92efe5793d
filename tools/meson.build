subdir('completion')
subdir('headgatectl')
if get_option('tests')
  subdir('bench/load')
  subdir('bench/micro')
  subdir('bench/redis')
  subdir('bench/xdp')
endif
