# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Kills QEMU under a busy agent whose state is on a disk image, again and again. Each boot runs
# tests/system/power_cut.bats, which checks what the last cut left. `make power-cuts` does 50.

load ../host/helpers

CUTS=${BALLAST_TEST_CUTS:-3}
SEED=${BALLAST_TEST_SEED:-1}
KERNEL=${BALLAST_TEST_KERNEL:-6.1}

# Kept for a look after a failure.
RESULTS=$ROOT/${BALLAST_BUILD:-build}/power-cuts

@test "power cuts lose and double no acknowledged job and no record, and every file opens" {
	local cut plan='' delays='' when milliseconds modules
	# Without auto_da_alloc, a file that is replaced but not synced can come back empty, as on XFS.
	local mounts=(auto_da_alloc noauto_da_alloc) centiseconds=(3000 3000 100)

	RANDOM=$SEED
	for ((cut = 0; cut < CUTS; cut++)); do
		when=work milliseconds=$((2000 + RANDOM % 10000))
		((cut == 0 || RANDOM % 5)) || when=recovery milliseconds=$((2000 + RANDOM % 4000))
		plan+="$when ${mounts[RANDOM % 2]} ${centiseconds[RANDOM % 3]}"$'\n'
		printf -v delays %s%d.%03d, "$delays" $((milliseconds / 1000)) $((milliseconds % 1000))
	done
	modules=$("$ROOT/tools/guest/kernel" "$KERNEL")/root
	rm -rf "$RESULTS"
	install -d -m 755 "$RESULTS"
	echo "${plan}none auto_da_alloc 3000" >"$RESULTS/plan"
	truncate -s 512M "$RESULTS/disk"
	PATH=$PATH:/usr/sbin mkfs.ext4 -q -b 4096 -i 8192 -E lazy_itable_init=0 "$RESULTS/disk"

	"$ROOT/tools/guest/run" --kernel "$KERNEL" --build "${BALLAST_BUILD:-build}" --out "$RESULTS" \
		--disk "$RESULTS/disk" --cut-power "$delays" "LANG=C TMPDIR=/run BALLAST_TEST_SEED=$SEED \
		BALLAST_TEST_MODULES=${modules@Q} bats --tap tests/system/power_cut.bats" </dev/null 2>&1 |
		tee "$RESULTS/output" | sed -un '/^# after /p' >&3
	# A boot that fails may be cut before it can say so by its status.
	[[ ${PIPESTATUS[0]} == 0 && ! -e $RESULTS/failed ]] || fail "$(<"$RESULTS/output")"
	assert_matches "$(<"$RESULTS/output")" "# after $CUTS cuts: [1-9][^#]* [1-9][0-9]* records seen"
}
