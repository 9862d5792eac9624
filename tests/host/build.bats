# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The build on other people's machines. tests/platforms builds on real ones; these use stand-ins.
# shellcheck disable=SC2016 # single quotes hold the stand-ins' code

load helpers
load libraries

# A checkout with one source file of its own, which draws a warning.
make_up_checkout() {
	unset WERROR MAKEFLAGS MAKELEVEL SANITIZE LIBBPF
	cp -R "$ROOT"/{Makefile,bpf,include,packaging,tools} .
	(cd "$ROOT" && cp --parents user/*/rules.mk tests/*/rules.mk "$WORK")
	mkdir user/base
	echo 'static int unused;' >user/base/careless.c
}

# stand_in NAME CODE
stand_in() {
	install -D /dev/stdin "bin/$1" <<<$'#!/bin/bash\n'"$2"
	PATH=$WORK/bin:$PATH
}

# A machine that has dnf and rpm, and none of the libraries' headers.
make_up_rhel() {
	stand_in dpkg-query 'exit 127'
	stand_in rpm 'printf "%s=installed " glibc-devel zlib-devel'
	stand_in dnf 'echo "$*" >dnf.log; [[ ! -f no-crb ]] || { echo "Unable to find a match: libbpf-devel"; exit 1; }'
	stand_in sudo 'exec "$@"'
	export CC=false
}

@test "nothing that make builds needs more than glibc 2.34" {
	needs_at_most GLIBC 2.34 "$ROOT"/build/{ballast*,*.so}
	run -1 needs_at_most GLIBC 2.17 "$ROOT/build/ballastd"
}

@test "a warning does not stop a release build, but stops the tests, even if it was compiled before" {
	make_up_checkout
	run -0 make build/libballast.a
	assert_contains "$output" '[-Wunused-variable]'
	run -2 make --keep-going build/libballast.a unit-programs
	assert_contains "$output" '[-Werror=unused-variable]'

	echo 'int used;' >user/base/careless.c
	make build/libballast.a
	output_matches careless.c make WERROR=1 build/libballast.a
	output_lacks careless.c make WERROR=1 build/libballast.a
	output_lacks careless.c make build/libballast.a
}

@test "a libbpf that is too old is named before anything is compiled, with the remedy" {
	make_up_checkout
	install -D /dev/stdin old/bpf/libbpf_version.h <<<$'#define LIBBPF_MAJOR_VERSION 0\n#define LIBBPF_MINOR_VERSION 8'
	run -2 make -j2 CPPFLAGS=-Iold build/libballast.a
	assert_contains "$output" "needs libbpf 1.0 or later, and this system's is 0.8"
	assert_contains "$output" 'git clone'
	[[ ! -e build/obj ]]

	mkdir libbpf
	run -2 make build/libballast.a
	assert_contains "$output" "libbpf is not libbpf's source"
}

@test "so are a clang without BPF and Ubuntu's wrapper for bpftool, both at once" {
	make_up_checkout
	stand_in bpftool 'echo "WARNING: bpftool not found for kernel 5.15.0" >&2; exit 2'
	run -2 make CLANG=gcc build/libballast.a
	assert_contains "$output" 'needs clang 12 or later'
	assert_contains "$output" 'make BPFTOOL='
	[[ ! -e build/obj ]]
}

@test "setup gives dnf its own names for what is missing, and names the repositories if it fails" {
	make_up_rhel
	run -1 "$ROOT/tools/setup" --check build
	assert_matches "$output" 'dnf install libbpf-devel libcurl-devel .*CRB and EPEL'
	[[ ! -e dnf.log ]]

	"$ROOT/tools/setup" build
	assert_matches "$(<dnf.log)" '^install -y [^ ]+ libbpf-devel .* systemd-devel$'
	touch no-crb
	run -1 "$ROOT/tools/setup" build
	assert_matches "$output" 'Unable to find a match.*crb enable'
}

@test "setup installs nothing of a group that dnf has only a part of" {
	make_up_rhel
	run -1 "$ROOT/tools/setup" build guest
	assert_matches "$output" 'needs Debian.*debian-archive-keyring'
	[[ ! -e dnf.log ]]
}

@test "the manual and the RPM's spec name every package that the build needs" {
	local group apt dnf

	while read -r group apt dnf _; do
		[[ $group == build ]] || continue
		grep -qwF "$apt" "$ROOT/docs/guides/install.md" || fail "docs/guides/install.md lacks $apt"
		grep -qwF "$dnf" "$ROOT/docs/guides/install.md" || fail "docs/guides/install.md lacks $dnf"
		grep -q "^BuildRequires:.* $dnf\b" "$ROOT/packaging/ballast.spec" || fail "the spec lacks $dnf"
	done <"$ROOT/tools/packages"
}
