# NAME.cpp is the target fuzz_NAME, and seeds/NAME holds its first inputs.
fuzzers = {
}

foreach name, parts : fuzzers
  executable('fuzz_' + name, name + '.cpp', dependencies: [parts], link_args: '-fsanitize=fuzzer',
             include_directories: include_directories('..'))
endforeach
