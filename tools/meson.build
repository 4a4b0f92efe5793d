subdir('headgatectl')
