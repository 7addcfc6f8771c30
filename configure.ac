AC_INIT([sregion], [0.1.0])
AC_CONFIG_SRCDIR([lib/config/config.h])
AC_CONFIG_AUX_DIR([autotools])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

dnl Collect all that is missing, so that one run names it all.
missing=
AC_DEFUN([SR_MISSING], [missing="$missing
  $1"])
AC_DEFUN([SR_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [SR_MISSING([$2 (Debian: $3)])])])

SR_NEED([CURL], [libcurl], [libcurl4-openssl-dev])
SR_NEED([CJSON], [libcjson], [libcjson-dev])
SR_NEED([CARES], [libcares], [libc-ares-dev])
SR_NEED([MOUNT], [mount], [libmount-dev])
SR_NEED([INIH], [inih], [libinih-dev])
SR_NEED([ARCHIVE], [libarchive], [libarchive-dev])
SR_NEED([FUSE], [fuse3 >= 3.10], [libfuse3-dev])
SR_NEED([XXHASH], [libxxhash], [libxxhash-dev])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([CMOCKA], [cmocka yaml-0.1], [have_cmocka=yes], [have_cmocka=no])
AC_DEFINE([CMOCKA_DISABLE_DEPRECATION_WARNINGS], [1], [cmocka 1 lacks what cmocka 2 would have us use.])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CHECK_HEADERS([slurm/slurm.h slurm/spank.h], [], [have_slurm=no])
AC_CHECK_LIB([slurm], [slurm_init], [AC_SUBST([SLURM_LIBS], [-lslurm])], [have_slurm=no])
AS_IF([test "$have_slurm" = no],
      [SR_MISSING([Slurm's headers and library (Debian: libslurm-dev)])])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these libraries are missing:$missing])])

AC_ARG_WITH([slurm-conf],
  [AS_HELP_STRING([--with-slurm-conf=FILE], [Slurm's config @<:@/etc/slurm/slurm.conf@:>@])],
  [], [with_slurm_conf=/etc/slurm/slurm.conf])
AC_DEFINE_UNQUOTED([SR_SLURM_CONF], ["$with_slurm_conf"], [Where slurm.conf is without SLURM_CONF.])
AC_DEFINE_UNQUOTED([SR_SLURM_SYSCONFDIR], ["${with_slurm_conf%/*}"], [Its directory.])
AC_SUBST([SLURM_CONF_FILE], ["$with_slurm_conf"])

AC_ARG_WITH([slurm-plugindir],
  [AS_HELP_STRING([--with-slurm-plugindir=DIR], [Slurm's own plugins @<:@searched for@:>@])])
AC_MSG_CHECKING([for Slurm's plugin directory])
AS_IF([test -z "$with_slurm_plugindir"], [
  for dir in /usr/lib/*/slurm-wlm /usr/lib64/slurm /usr/lib/slurm /usr/local/lib/slurm; do
    test -f "$dir/libslurmfull.so" && with_slurm_plugindir=$dir && break
  done])
AC_MSG_RESULT([${with_slurm_plugindir:-not found}])
AS_IF([test -z "$with_slurm_plugindir"],
      [AC_MSG_ERROR([Slurm's plugins are missing (Debian: slurm-wlm-basic-plugins);
if they are installed, name their directory with --with-slurm-plugindir])])
AC_DEFINE_UNQUOTED([SR_SLURM_PLUGINDIR], ["$with_slurm_plugindir"], [Slurm's own plugins.])
AC_SUBST([SLURM_PLUGINDIR], ["$with_slurm_plugindir"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan, for tests])])
AS_IF([test "$enable_sanitizers" = yes],
      [AC_SUBST([SANITIZER_CFLAGS],
                ['-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'])])

dnl sregion-ready and sregion-slurmstepd start three times for each job, and do little. Linked
dnl statically with musl, they start in a fifth of the time that glibc takes to probe the processor
dnl and load itself. musl-gcc searches only its own headers, and needs Slurm's too.
AC_ARG_WITH([musl],
  [AS_HELP_STRING([--without-musl], [link all programs with the system's C library])])
hook_cc=$CC
AS_IF([test "$with_musl" != no && test "$enable_sanitizers" != yes &&
       test "$cross_compiling" != yes], [
  AC_MSG_CHECKING([for musl-gcc])
  system_cc=$CC
  CC="musl-gcc -static -idirafter /usr/local/include -idirafter /usr/include \
-D_GNU_SOURCE -include $srcdir/lib/util/musl.h -Wno-discarded-qualifiers"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <slurm/slurm.h>], [closefrom(3);])],
                 [hook_cc=$CC have_musl=yes], [have_musl=no])
  CC=$system_cc
  AC_MSG_RESULT([$have_musl])
  AS_IF([test "$with_musl,$have_musl" = yes,no],
        [AC_MSG_ERROR([musl-gcc is missing, or older than 1.2.2 (Debian: musl-tools)])])])
AC_SUBST([HOOK_CC], ["$hook_cc"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
