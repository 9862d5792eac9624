# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For the tests that compare our declarations with NVIDIA's headers.

# compare_declarations NVML|CUDA INCLUDE-DIRECTORY [HEADER EDIT]: after that edit of ours, by sed.
compare_declarations() {
	mkdir -p "$WORK/ours/gpu"
	cp "$ROOT"/user/gpu/*_api.h "$WORK/ours/gpu"
	[[ ! ${3:-} ]] || sed -i "$4" "$WORK/ours/gpu/$3"
	cc -std=gnu11 -fsyntax-only -w -I"$WORK/ours" -isystem "$2" "-DWITH_$1" "$ROOT/tests/gpu/declarations.c"
}

# is_noticed NAME ARGUMENT...: the comparison fails, and names that.
is_noticed() {
	assert_matches "$(compare_declarations "${@:2}" 2>&1)" "static.assert[^\"]*\"[^\"]*$1"
}
