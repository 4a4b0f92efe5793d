"""Turns BPF objects into C++ arrays, so that the program needs no file beside it.

usage: embed.py OUTPUT NAME.bpf.o...
"""
import sys
from pathlib import Path


def main(output: str, *objects: str) -> None:
    lines = ['#include "images.hpp"', 'namespace headgate::bpf {']
    for path in map(Path, objects):
        name = path.name.split('.')[0]
        data = ','.join(map(str, path.read_bytes()))
        lines.append(f'alignas(8) const uint8_t {name}_bytes[] = {{{data}}};')
        lines.append(f'constinit const Image {name}_image{{{name}_bytes}};')
    Path(output).write_text('\n'.join(lines) + '\n}\n')


main(*sys.argv[1:])
