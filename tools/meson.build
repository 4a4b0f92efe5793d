subdir('completion')
subdir('headgatectl')
if get_option('tests')
  subdir('bench/micro')
  subdir('bench/redis')
endif
