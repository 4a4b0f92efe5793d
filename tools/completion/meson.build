# bash-completion loads the file that has the command's name.
completions = get_option('datadir') / 'bash-completion/completions'
install_data('headgate.bash', rename: 'headgate', install_dir: completions)
install_symlink('headgatectl', pointing_to: 'headgate', install_dir: completions)
