#!/bin/sh
# Prints the compiled BPF object as a C array, whose name may follow as a second argument.
set -eu

name=${2:-hook_object}
echo '#include <stddef.h>'
echo "_Alignas(8) const unsigned char ${name}[] = {"
od -A n -v -t u1 "$1" | sed 's/[0-9][0-9]*/&,/g'
echo '};'
echo "const size_t ${name}_size = sizeof($name);"
