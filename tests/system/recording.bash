# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Waiting for the node's recording.

has_begun_recording() {
	output_matches '"bytes": [0-9]+,\s+"max_bytes"' ballast status --json
}

latest() {
	ballast top --at now --json | json "$@"
}

frame_ends_after() {
	local end

	end=$(latest .end_time) && ((${end%.*} > $1))
}

await_frame() {
	wait_for -t 60 frame_ends_after "$EPOCHSECONDS"
}
