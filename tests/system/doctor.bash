# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# finding CHECK: its result, message and remedy, from the last run of doctor --json.
finding() {
	# shellcheck disable=SC2154 # bats sets it
	json ".[check=$1].result" ".[check=$1].message" ".[check=$1].remedy" <<<"$output"
}
