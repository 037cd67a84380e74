#!/bin/sh
# Prints the compiled BPF object as a C array.
set -eu

echo '#include <stddef.h>'
echo '_Alignas(8) const unsigned char hook_object[] = {'
od -A n -v -t u1 "$1" | sed 's/[0-9][0-9]*/&,/g'
echo '};'
echo 'const size_t hook_object_size = sizeof(hook_object);'
