subdir('headgatectl')
if get_option('tests')
  subdir('bench/micro')
endif
