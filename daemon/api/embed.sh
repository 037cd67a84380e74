#!/bin/sh
# Prints each interface file as a C string: io.pmud.status.varlink becomes io_pmud_status_varlink.
set -eu

echo '#include "daemon/api/interfaces.h"'
for file; do
	printf '\nconst char %s[] =\n' "$(basename "$file" | tr . _)"
	sed -e 's/[\\"?]/\\&/g' -e 's/.*/	"&\\n"/' "$file"
	echo '	;'
done
