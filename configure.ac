AC_INIT([keymoat], [0.1.0])
AC_CONFIG_SRCDIR([proxy/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([STRIP], [strip], [:])
AC_ARG_VAR([EMULATOR], [in a cross build, what runs a program that was built, such as qemu-aarch64])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

PKG_CHECK_MODULES([DEPS], [libevent_core >= 2.1.12 openssl >= 3.0 libcares >= 1.18
                           libnghttp2 >= 1.52 yaml-0.1 >= 0.2.5 libcjson >= 1.7.15
                           zlib >= 1.2.11 libzstd >= 1.4])
dnl It is loaded when it is first needed, so only its header is used here.
PKG_CHECK_MODULES([PSL], [libpsl >= 0.21])
dnl One more shared library would slow every start, so its archive is linked. Where the system has
dnl none, configure with HIREDIS_LIBS=-lhiredis.
: "${HIREDIS_LIBS=-l:libhiredis.a}"
PKG_CHECK_MODULES([HIREDIS], [hiredis >= 0.14])
DEPS_LIBS="$HIREDIS_LIBS $DEPS_LIBS"
dnl Only the build uses it, to compile the filters.
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5.4])
PKG_CHECK_MODULES([CMOCKA], [cmocka >= 1.1.5], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [link quickly, and run a little slower])])

dnl KEYMOAT_TRY_FLAGS(VARIABLE, FLAGS): append each flag that this toolchain understands.
AC_DEFUN([KEYMOAT_TRY_FLAGS], [
  for flag in $2; do
    AC_MSG_CHECKING([whether $CC accepts $flag])
    saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror $flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
                   [AC_MSG_RESULT([yes]); $1="$$1 $flag"], [AC_MSG_RESULT([no])])
    CFLAGS=$saved_CFLAGS
  done])

WARN_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings"
WARN_CFLAGS="$WARN_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough"
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])

HARDEN_CFLAGS="-fPIE -fstack-protector-strong -fno-strict-aliasing"
HARDEN_LDFLAGS="-pie -Wl,-z,relro,-z,now,-z,noexecstack"
KEYMOAT_TRY_FLAGS([HARDEN_CFLAGS],
                  [-fno-plt -fstack-clash-protection -fcf-protection -mbranch-protection=standard])
AS_IF([test "$enable_sanitizers" = yes],
      [HARDEN_CFLAGS="$HARDEN_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"],
      [HARDEN_CFLAGS="$HARDEN_CFLAGS -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3"])

dnl Only keymoat is optimised as a whole. Fat objects let each test link in a moment.
AS_IF([test "$enable_lto" != no && test "$enable_sanitizers" != yes],
      [KEYMOAT_TRY_FLAGS([LTO_CFLAGS], ["-flto=auto -ffat-lto-objects"])])
AS_IF([test -n "$LTO_CFLAGS"],
      [NO_LTO_LDFLAGS=-fno-lto
       KEYMOAT_TRY_FLAGS([LAYOUT_LDFLAGS], ["-ffunction-sections -Wl,-T,$srcdir/proxy/hot.ld"])])

dnl A sanitizer's reports need the symbols.
AS_IF([test "$enable_sanitizers" = yes], [INIT_STRIP=:], [INIT_STRIP='$(STRIP)'])

AC_SUBST([INIT_STRIP])
AC_SUBST([WARN_CFLAGS])
AC_SUBST([HARDEN_CFLAGS])
AC_SUBST([HARDEN_LDFLAGS])
AC_SUBST([LAYOUT_LDFLAGS])
AC_SUBST([LTO_CFLAGS])
AC_SUBST([NO_LTO_LDFLAGS])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
