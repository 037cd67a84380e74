#!/bin/sh
# Prints the C table interface_descriptions, with the name and the text of each interface file.
set -eu

echo '#include "daemon/api/interfaces.h"'
echo 'const struct interface_description interface_descriptions[] = {'
for file; do
	printf '{ "%s",\n' "$(basename "$file" .varlink)"
	sed -e 's/[\\"?]/\\&/g' -e 's/.*/	"&\\n"/' "$file"
	echo '},'
done
echo '{} };'
