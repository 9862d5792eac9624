# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The packages, and what is in them. tests/system/packages.bats installs them.

bats_require_minimum_version 1.5.0
load ../system/assertions

setup() {
	cd "$BATS_TEST_DIRNAME/../.." || return
	version=$(build/ballast --version)
	version=${version#ballast }
}

@test "the Debian package has this version, and no lintian errors" {
	make -s SANITIZE= deb
	lintian --allow-root --fail-on error build/packages/ballast_"$version"_*.deb
	assert_contains "$(dpkg-deb --contents build/packages/ballast_"$version"_*.deb)" ./etc/ballast/conf.d/
}

@test "make install fills PREFIX under DESTDIR and keeps the settings, and uninstall empties it" {
	root=$BATS_TEST_TMPDIR
	install -D <(echo Governor=load) "$root/etc/ballast/ballast.conf"
	make -s SANITIZE= install DESTDIR="$root" PREFIX=/opt/ballast
	file_is "$root/etc/ballast/ballast.conf" Governor=load
	[[ -d $root/etc/ballast/conf.d ]]
	grep -qx 'ExecReload=/opt/ballast/bin/ballast reload' "$root/opt/ballast/lib/systemd/system/ballastd.service"
	grep -qx ExecStart=/opt/ballast/sbin/ballastd "$root/opt/ballast/lib/systemd/system/ballastd.service"
	for program in "$root"/opt/ballast/{bin,sbin,libexec/ballast}/ballast*; do
		assert_contains "$("$program" --version)" "$version"
		run -0 --separate-stderr man --warnings -M "$root/opt/ballast/share/man" "${program##*/}"
		# shellcheck disable=SC2154 # run sets it
		[[ ! $stderr ]]
	done
	assert_matches "$(MANWIDTH=200 man -M "$root/opt/ballast/share/man" ballast)" $'--mem SIZE\n +memory, such as'
	assert_matches "$(MANWIDTH=200 man -M "$root/opt/ballast/share/man" ballast)" $'-d, --dependency LIST\n +after,'
	output_is 0 "$root/opt/ballast/libexec/ballast/slurm-stand-ins/srun" printenv SLURM_PROCID
	assert_matches "$(man -M "$root/opt/ballast/share/man" ballast.conf)" $'StallTimeout\n[^:]+Default: 30s\.\n+ +StallTimeout=2m'
	make -s SANITIZE= uninstall DESTDIR="$root" PREFIX=/opt/ballast
	output_is '' find "$root/opt" -type f
}

@test "the example settings load, with every line of them switched on" {
	sed -E 's/^#([[A-Z])/\1/' packaging/ballast.conf >"$BATS_TEST_TMPDIR/all.conf"
	grep -q '^PowerCap=' "$BATS_TEST_TMPDIR/all.conf"
	mkdir "$BATS_TEST_TMPDIR/conf.d"
	echo SampleInterval=2s >"$BATS_TEST_TMPDIR/conf.d/site.conf"
	build/ballastd --check --config "$BATS_TEST_TMPDIR/all.conf"
	echo SampleInterval=0 >"$BATS_TEST_TMPDIR/conf.d/site.conf"
	run -2 build/ballastd --check --config "$BATS_TEST_TMPDIR/all.conf"
	assert_contains "$output" 'conf.d/site.conf:1: SampleInterval'
}

@test "bash completes commands and options" {
	completions() {
		COMP_WORDS=(build/ballast "$@") COMP_CWORD=$#
		_ballast build/ballast "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
		echo "${COMPREPLY[*]}"
	}
	# shellcheck source=/dev/null
	source packaging/ballast.bash
	assert_equal "$(completions su)" 'submit suspend'
	assert_equal "$(completions plan m)" memory
	assert_equal "$(completions cluster res)" reserve
	assert_equal "$(completions run --cpu)" '--cpu-freq --cpus --cpus-per-task'
	assert_equal "$(completions plan memory --real)" --real-memory
}
