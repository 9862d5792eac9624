# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the portable tarball holds and needs. tests/system/portable.bats installs it.

load ../host/helpers
load ../host/libraries

setup_file() {
	flock "$ROOT/build/portable.lock" make -s -C "$ROOT" SANITIZE= portable
	tar -C "$BATS_FILE_TMPDIR" --strip-components 1 -xf "$ROOT"/build/packages/ballast-*-linux-x86_64.tar.gz
}

setup() {
	set_up
	cd "$BATS_FILE_TMPDIR" || return
	programs=({bin,sbin,libexec/ballast}/ballast*)
}

@test "it needs only symbol versions that RHEL 9, Ubuntu 22.04 and Debian 11 all have" {
	needs_at_most GLIBC 2.31 "${programs[@]}"
	needs_at_most LIBSYSTEMD 247 "${programs[@]}"
	# The others' versions are each distribution's own, if it has any.
	assert_equal "$(versioned_symbols "${programs[@]}" | sed 's/_.*//' | grep -vx ZLIB | sort -u | xargs)" \
		'ELFUTILS GLIBC LIBSYSTEMD'
}

@test "its installer knows the packages of every library that it needs, and libbpf is not one" {
	local needed library

	needed=$(readelf -d "${programs[@]}" | sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p' | sort -u)
	assert_lacks "$needed" libbpf
	for library in $needed; do
		[[ $library =~ ^(ld-linux.*|lib(c|dl|m|pthread|rt))\.so ]] || grep -qF "$library " install ||
			fail "install does not know $library"
	done
}

@test "it has the units, a manual page for each program, and the licences" {
	local program

	grep -qx ExecStart=/usr/local/sbin/ballastd lib/systemd/system/ballastd.service
	grep -qx 'ExecReload=/usr/local/bin/ballast reload' lib/systemd/system/ballastd.service
	grep -qx 'ExecStart=/usr/local/bin/ballast-cluster serve' lib/systemd/system/ballast-cluster.service
	for program in "${programs[@]}"; do
		output_matches DESCRIPTION man -M share/man "${program##*/}"
	done
	grep -q 'Libbpf Authors' share/doc/ballast/licenses/libbpf.txt
	cmp share/doc/ballast/licenses/BSD-2-Clause.txt "$ROOT/LICENSES/BSD-2-Clause.txt"
}
