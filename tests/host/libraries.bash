# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What programs need from the system that they run on.

# versioned_symbols PROGRAM...: a line "LIBRARY_VERSION SYMBOL" for each.
versioned_symbols() {
	local symbols

	symbols=$(readelf -W --dyn-syms "$@") || return
	sed -nE 's/.* ([^ @]+)@([^ @]+) \([0-9]+\)$/\2 \1/p' <<<"$symbols" | sort -u
}

# needs_at_most LIBRARY VERSION PROGRAM...: needs_at_most GLIBC 2.34 build/ballast
needs_at_most() {
	local symbols newer

	symbols=$(versioned_symbols "${@:3}" | grep "^$1_") || fail "they need nothing of $1" || return
	newer=$(printf '%s\n' "$symbols" "$1_$2.999 limit" | sort -V | sed '0,/ limit$/d')
	[[ ! $newer ]] || fail "these are newer than $1_$2:"$'\n'"$newer"
}
