#!/bin/bash
# What build-arm64, build-x86 and build-engines share. Each is called with two directories, OUT and CACHE.
#
# OUT gets what depends on this tree. CACHE gets what comes from Debian, and may be shared by
# several trees.
set -euo pipefail
umask 022

here=$(dirname "$(readlink -f "$0")")
mkdir -p "$1" "$2"
out=$(readlink -f "$1")
cache=$(readlink -f "$2")
readonly here out cache
readonly source=$here/../.. stage=$out/stage

# pack DIRECTORY [FIND-EXPRESSION]...
pack() {
	(cd "$1" && find . "${@:2}" -print0 | cpio --quiet --null --create --format=newc --owner=0:0)
}

# with_cache_locked COMMAND...
with_cache_locked() {
	{
		flock 9
		"$@"
	} 9>"$cache/lock"
}

# quietly NAME COMMAND...: shows the end of its output if it fails.
quietly() {
	if ! "${@:2}" >"$out/$1.log" 2>&1; then
		tail -n 50 "$out/$1.log" >&2
		return 1
	fi
}

# install_pmud BUILD-DIRECTORY
install_pmud() {
	rm -rf "$stage"
	quietly make make -j"$(nproc)" -C "$1" install DESTDIR="$stage"
}

# is_up_to_date PROGRAM: whether it is newer than every file that the compiler read for it.
is_up_to_date() {
	local file files

	[[ -f $1.d ]] || return 1
	# Without -r, read joins the continued lines of the rule, and unescapes its spaces.
	# shellcheck disable=SC2162
	read -a files <"$1.d"
	for file in "${files[@]:1}"; do
		[[ -e $file && $1 -nt $file ]] || return 1
	done
}

# compile PROGRAM SOURCE [FLAG]...: with the compiler in $cc, onto the guest's PATH.
compile() {
	local program=$out/programs/$1

	mkdir -p "$out/programs"
	if ! is_up_to_date "$program"; then
		"${cc[@]:?}" -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -MMD -MF "$program.d" \
			-o "$program" "${@:2}"
	fi
	install -D -t "$stage/usr/bin" "$program"
}

# What the scenarios of every guest can use. The scenarios themselves are added at each boot.
install_harness() {
	install -D -t "$stage/opt/vm" "$here"/guest/{*.sh,run-scenarios}
	install -D -m 644 -t "$stage/etc/systemd/system" "$here/guest/scenarios.service"
	install -D -m 644 "$here/guest/users.conf" "$stage/etc/sysusers.d/scenarios.conf"
	# Without the file, systemd takes this for a first boot and enables every unit.
	: >"$stage/etc/machine-id"

	# Static, because the dynamic loader's instructions would be counted.
	compile worker "$here/guest/worker.c" -static
	compile known-stack "$source/tests/programs/known-stack.c" -fomit-frame-pointer -pthread \
		-Wno-unused-parameter
	compile known-sleeps "$source/tests/programs/known-sleeps.c" -fomit-frame-pointer -pthread
	compile sampled "$source/tests/programs/sampled.c" -O1 -g -fno-omit-frame-pointer \
		-mno-omit-leaf-frame-pointer -Wno-unused-parameter
}
