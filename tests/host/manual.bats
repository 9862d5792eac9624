# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/reference/settings.md against the table of keys and the parser.

load helpers

PAGE=$ROOT/docs/reference/settings.md

# "[SECTION] KEY DEFAULT" for each key. One whose default is worked out at run time has none.
keys() {
	awk -F'"' '
		/^static const struct key / { split($0, words, /[ []/); table = words[5] }
		/^const struct section / { table = ""; in_sections = 1 }
		table && /^\t\{ "/ { sub(/WORDS.*/, ""); rows[table, ++count[table]] = $2 " " $4 }
		in_sections && /^\t\{ "/ {
			split($3, words, /[ ,]+/)
			for (i = 1; i <= count[words[2]]; i++)
				print "[" $2 "] " rows[words[2], i]
		}' "$ROOT/user/config/keys.c"
}

# "[SECTION] KEY DEFAULT" for each entry that has a text, a default, and an example that sets the key.
entries() {
	awk '
		function end_entry(    i) {
			for (i = 1; has_text && default_text && has_example && i <= count; i++)
				print sections[i] " " key " " default_text
			has_text = default_text = has_example = key = ""
		}
		/^#/ { end_entry() }
		/^### / { key = $NF; count = split(NF > 2 ? substr($0, 5, length($0) - length(key) - 5) : "[]", sections, ", ") }
		!key || /^#/ { next }
		/^Default: / { default_text = substr($0, 10); next }
		/^    / && $0 ~ " " key "=" { has_example = 1 }
		/^[^ ]/ && !default_text { has_text = 1 }
		END { end_entry() }' "$PAGE"
}

@test "every key has an entry with its true default and an example, and every entry is a key" {
	local section key text
	local -A documented=()

	while read -r section key text; do
		documented[$section $key]=$text
	done < <(entries)
	keys >keys.txt
	grep -qxF '[guard] KillAfter 5m' keys.txt
	while read -r section key text; do
		[[ ${documented[$section $key]-} ]] ||
			fail "settings.md lacks $section $key, or its text, its default or its example"
		[[ ! $text || ${documented[$section $key]} =~ \`"$text"%?\` ]] ||
			fail "$section $key is $text by default, but settings.md says: ${documented[$section $key]}"
		unset 'documented[$section $key]'
	done <keys.txt
	((${#documented[@]} == 0)) || fail "keys.c lacks ${!documented[*]}"
}

@test "every example of the settings passes ballastd --check" {
	local examples file

	# Each goes to a file that is named for its line. This machine's /etc has no say in the result.
	awk -v work="$WORK" '
		!/^    / { if (file) close(file); file = ""; next }
		!file { file = /^    \$ / ? "/dev/null" : "line-" NR ".conf" }
		{ gsub("=/etc/", "=" work "/etc/"); print >file }' "$PAGE"
	examples=(line-*.conf)
	assert_between "${#examples[@]}" 100 1000
	echo 'Entity=n1 Type=Node IdleWatts=100 MaxWatts=400 DownWatts=8 PowerSaveWatts=15' >power.conf
	cp "$ROOT/docs/examples/racks.conf" .
	for file in "${examples[@]}"; do
		ballastd --check --config "$file" >/dev/null
	done
}
