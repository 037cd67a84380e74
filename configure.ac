AC_PREREQ([2.69])
AC_INIT([pmud], [0.1.0])
AC_CONFIG_SRCDIR([daemon/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects dist-xz no-dist-gzip tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AC_PROG_SED
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_INSTALLDIR

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([LIBBPF], [libbpf >= 1.0])
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.186 libelf])
PKG_CHECK_MODULES([LIBEVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([LIBEVENT_HTTP], [libevent_core >= 2.1 libevent_extra])
PKG_CHECK_MODULES([LIBSYSTEMD], [libsystemd])
PKG_CHECK_MODULES([LZMA], [liblzma])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.37])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([ZSTD], [libzstd])
# Optional: it halves the cost of the exporter.
PKG_CHECK_MODULES([ISAL], [libisal], [AC_DEFINE([HAVE_ISAL], [1], [Compress with ISA-L])], [ISAL_LIBS=])
AC_CHECK_HEADER([perfmon/pfmlib.h], [], [AC_MSG_ERROR([libpfm4 is missing; Debian has it in libpfm4-dev])])
AC_CHECK_LIB([pfm], [pfm_initialize], [AC_SUBST([PFM_LIBS], [-lpfm])], [AC_MSG_ERROR([cannot link with libpfm4])])
AC_CHECK_HEADER([libiberty/demangle.h], [], [AC_MSG_ERROR([libiberty is missing; Debian has it in libiberty-dev])])
AC_CHECK_LIB([iberty], [cplus_demangle], [:], [AC_MSG_ERROR([cannot link with libiberty])])

AC_ARG_VAR([CLANG], [the compiler for BPF])
AC_CHECK_PROGS([CLANG], [clang clang-19 clang-16 clang-15 clang-14])
AS_IF([test -z "$CLANG"], [AC_MSG_ERROR([clang is missing, and compiles the BPF hook])])
AC_C_BIGENDIAN([BPF_TARGET=bpfeb], [BPF_TARGET=bpfel], [BPF_TARGET=bpf], [BPF_TARGET=bpf])
AC_SUBST([BPF_TARGET])
# With -target bpf, clang does not know where this system keeps asm/types.h.
BPF_CPPFLAGS=$($CLANG -v -E - </dev/null 2>&1 |
	$SED -n '/^#include <...>/,/^End of search/s|^ \(/.*\)|-idirafter \1|p' | tr '\n' ' ')
AC_SUBST([BPF_CPPFLAGS])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
	[have_cmocka=no; AC_MSG_WARN([cmocka is missing, so there will be no unit tests])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_PATH_PROG([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_WARN([scdoc is missing, so there will be no man pages])])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings in the product's source fatal])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

# PMUD_TRY_FLAGS(VARIABLE, FLAGS, [PROLOGUE]) adds the flags if a program builds with them unwarned.
AC_DEFUN([PMUD_TRY_FLAGS], [
	AC_MSG_CHECKING([whether $CC takes $2])
	pmud_cflags=$CFLAGS
	CFLAGS="$CFLAGS -Werror $2"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([$3])], [$1="$$1 $2"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
	CFLAGS=$pmud_cflags])

AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening], [add no hardening flags])])
AS_IF([test "$enable_hardening" != no], [
	for flag in -fstack-protector-strong -fstack-clash-protection -fcf-protection \
		-mbranch-protection=standard -fPIE; do
		PMUD_TRY_FLAGS([HARDENING_CFLAGS], [$flag])
	done
	for flag in -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack; do
		PMUD_TRY_FLAGS([HARDENING_LDFLAGS], [$flag])
	done
	PMUD_TRY_FLAGS([HARDENING_LDFLAGS], [-fPIE -pie])
	# A packager's level stands, and a sanitizer checks more than this would.
	AS_CASE(["$CPPFLAGS $CFLAGS"], [*_FORTIFY_SOURCE*|*-fsanitize=*], [],
		[PMUD_TRY_FLAGS([HARDENING_CFLAGS], [-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3], [
#include <string.h>
#ifndef __OPTIMIZE__
#error it needs optimisation
#endif])])])
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS])

# systemd looks under both /usr and /usr/local, so the prefix is right for either.
AC_ARG_WITH([systemdsystemunitdir],
	[AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [units @<:@PREFIX/lib/systemd/system@:>@])],
	[], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

AC_CONFIG_FILES([Makefile lib/libpmud.pc])
AC_OUTPUT
