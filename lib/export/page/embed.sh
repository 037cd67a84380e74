#!/bin/sh
# Prints the page as two C strings, before and after its data: embed.sh HTML CSS SCRIPT...
# The Content-Security-Policy allows the style and the script by their hashes, and nothing else.
set -eu

html=$1
style=$2
shift 2

# An element's content starts with the newline after its tag.
digest() {
	{ echo && cat "$@"; } | sha256sum | cut -c 1-64 | tr a-f A-F | basenc --base16 -d | base64
}

assemble() {
	sed -e "s|@STYLE_HASH@|$(digest "$style")|" -e "s|@SCRIPT_HASH@|$(digest "$@")|" "$html" |
		while IFS= read -r line; do
			case $line in
			@STYLE@) cat "$style" ;;
			@SCRIPT@) cat "$@" ;;
			*) printf '%s\n' "$line" ;;
			esac
		done
}

echo '#include "lib/export/page-text.h"'
echo 'const char page_before_data[] ='
assemble "$@" | sed -e 's/[\\"?]/\\&/g' -e 's/.*/	"&\\n"/' \
	-e 's/^	"@DATA@\\n"$/; const char page_after_data[] = "\\n"/'
echo ';'
