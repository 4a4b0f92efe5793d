import_dep = declare_dependency(include_directories: headers)
