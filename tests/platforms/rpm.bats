# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The RPM is built, and not installed.

bats_require_minimum_version 1.5.0
load ../system/assertions

@test "rpmbuild builds the spec" {
	cd "$BATS_TEST_DIRNAME/../.."
	version=$(build/ballast --version)
	CFLAGS=-O0 make -s SANITIZE= rpm
	run -0 rpm -qlp build/packages/ballast-"${version#ballast }"-*.rpm
	assert_contains "$output" /usr/sbin/ballastd
	assert_contains "$output" /etc/ballast/conf.d
}
