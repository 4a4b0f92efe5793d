install_man('man/headgate.8', 'man/headgatectl.8', 'man/headgate.yaml.5')

# Beside config/, as in the source, so that the links between them hold.
install_subdir(
  '.',
  install_dir: documents / 'docs',
  strip_directory: true,
  exclude_directories: 'man',
  exclude_files: 'meson.build',
)
