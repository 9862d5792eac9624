# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What doctor and its probe make of GPUs. ballast-gpu and nvidia-smi are scripts here.
# They run without privileges, so the probe reads the GPUs and declines the rest.
# shellcheck disable=SC2016 # the scripts expand their own variables

load helpers

UUID=GPU-5ec2e7aa

setup() {
	set_up
	mkdir bin
	cp "$(command -v ballast)" bin
	printf '%s\n' '[gpus]' Vendors=nvidia >conf
}

# write_program NAME LINE...
write_program() {
	printf '%s\n' '#!/bin/bash' "${@:2}" >"bin/$1"
	chmod +x "bin/$1"
}

# gpu INDEX [FIELDS]: it draws 200 W. In FIELDS, of which a later one wins, $ms is the time.
gpu() {
	printf '{"index":%d,"uuid":"%s","name":"H100","vendor":"nvidia","memory_total_bytes":85899345920,' "$1" "$UUID-$1"
	printf '"memory_bytes":1073741824,"utilization":0.5,"watts":200,"energy_mj":$((ms * 200)),"limit_mw":700000,'
	printf '"least_limit_mw":200000,"most_limit_mw":700000,"processes":[]%s}' "${2:+,$2}"
}

# helper_gives TROUBLE GPU...: it ends at any request but a reading.
helper_gives() {
	local IFS=,

	write_program ballast-gpu '[[ $* == "watch nvidia" ]] || exit' \
		'while read -r request && [[ $request == *\"read\"* ]]; do' 'ms=$((${EPOCHREALTIME/[.,]/} / 1000))' \
		'cat <<END' "{\"trouble\":$1,\"gpus\":[${*:2}]}" END 'done'
}

doctor() {
	local as_nobody=()

	((EUID)) || as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	PATH=$WORK/bin:$PATH "${as_nobody[@]}" bin/ballast doctor --config conf "$@"
}

@test "doctor names the GPUs and their troubles, each with its remedy" {
	helper_gives '"AMD: no access; join the group render"' "$(gpu 0)" "$(gpu 1 '"lost":true,"note":"off the bus"')" \
		"$(gpu 2 '"name":"\u001b[2J","mig":true,"note":"no use is measured"')"
	run doctor
	assert_matches "$output" 'ok +gpus +2 H100, 1 \\x1b\[2J'
	assert_matches "$output" 'warning +gpus +AMD: no access; join the group render'
	assert_matches "$output" 'warning +gpus +GPU 1 is lost.*: off the bus. +remedy: look for .* dmesg'
	assert_matches "$output" 'ok +gpus +GPU 2 is divided by MIG: no use is measured'

	write_program ballast-gpu 'exit 1'
	run doctor
	assert_matches "$output" 'warning +gpus +ballast-gpu ended without an answer'
	rm bin/ballast-gpu
	run doctor
	assert_matches "$output" 'warning +gpus +ballast-gpu is neither in .*reinstall'
}

@test "doctor warns of watts that count twice and of checkpoints, and only then" {
	helper_gives null "$(gpu 0)"
	printf '%s\n' '[gpus]' Vendors=nvidia Power=yes '[queue lab]' GpuCheckpoint=no >conf
	run doctor
	assert_equal "$(grep ' gpus ' <<<"$output" | xargs)" 'ok gpus 1 H100'
	sed -i '1i OtherWatts=900' conf
	sed -i 's/=no/=yes/' conf
	run doctor
	assert_matches "$output" 'warning +gpus .*OtherWatts=900 .*count twice. +remedy: lower OtherWatts'
	assert_matches "$output" 'warning +gpus +GpuCheckpoint=yes, in queue lab, is experimental'
}

@test "the probe judges each GPU's figures and energy, compares with nvidia-smi, and gives no UUID" {
	helper_gives null "$(gpu 0)" "$(gpu 1 '"energy_mj":5')" "$(gpu 2 '"energy_mj":$((ms * 20))')" \
		"$(gpu 3 "\"energy_mj\":null,\"utilization\":null,\"note\":\"$UUID-3 is old\"")"
	write_program nvidia-smi "echo '$UUID-0, 0, 81920, 1030, 700.00, 200.00, 700.00'" \
		"echo '$UUID-1, 1, 81920, 1024, 650.00, [N/A], [N/A]'" \
		"echo '$UUID-2, 2, 81920, 9000, 700.00, 200.00, 700.00'" "echo 'GPU-other, 3, 1, 1, 1, 1, 1'"
	run -1 --separate-stderr doctor --probe --json
	assert_lacks "$output" "$UUID"
	assert_lacks "$output" GPU-other
	assert_between "$(json '.measurements.gpus[0].counter_watts' <<<"$output" | cut -d. -f1)" 150 250
	assert_equal "$(json '.measurements.gpus[3].missing' .measurements.nvidia_smi_agrees <<<"$output")" $'["use","energy"]\nfalse'
	assert_equal "$(json '.checks[check=gpu-figures].result' <<<"$output" | xargs)" 'ok ok ok warning'
	assert_equal "$(json '.checks[check=gpu-energy].result' <<<"$output" | xargs)" 'ok failed warning'
	assert_equal "$(json '.checks[check=nvidia-smi].message' <<<"$output")" "$(
		cat <<-END
			GPU 1: its power limit is 650 W to nvidia-smi, and 700 W to ballast
			GPU 2: its memory in use is 9000 MiB to nvidia-smi, and 1024 MiB to ballast
			it lists 4 UUIDs and ballast 4, of which 3 are the same
		END
	)"
}

@test "the probe says when nvidia-smi agrees, and waits for neither program if it hangs" {
	helper_gives null "$(gpu 0)"
	write_program nvidia-smi "echo '$UUID-0, 0, 81920, 1024, 700.00, 200.00, 700.00'"
	run -1 doctor --probe
	assert_matches "$output" 'ok +nvidia-smi +it agrees.*only root may probe'

	write_program nvidia-smi 'exec sleep 600'
	run -1 doctor --probe --step 2s
	assert_matches "$output" 'warning +nvidia-smi +skipped: it did not finish in 2s'
	write_program ballast-gpu 'exec sleep 600'
	run -1 doctor --probe --step 1s
	assert_matches "$output" 'warning +gpus +ballast-gpu gave no answer in 1s'
}
