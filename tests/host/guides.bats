# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Every step of every page in docs/guides is in a system test, and the pages' settings are valid.
# shellcheck disable=SC2016 # single quotes hold a page's text

load helpers
load ../system/guide_page

# check_guide NAME TESTS: that folder has guide_NAME.bats, which follows each section that has a step to run.
check_guide() {
	local file=$2/guide_${1//-/_} step code

	[[ -f $file.bats ]] || fail "$1.md has no test, $file.bats" || return
	read_guide "$1" || return
	((${#STEP_TEXTS[@]})) || fail "$1.md has no command" || return
	code=$(cat "$file".ba*)
	for step in "${!STEP_TEXTS[@]}"; do
		[[ $code == *$'\t'"follow '${STEP_HEADINGS[step]}'"* ]] || is_exception "$step" ||
			fail "no test follows \"${STEP_HEADINGS[step]}\" of $1.md" || return
	done
}

# Of the guide that was read last, with its files in $WORK in place of /.
check_settings() {
	local step file

	for step in "${!STEP_TEXTS[@]}"; do
		file=.${STEP_TEXTS[step]}
		[[ ${STEP_USERS[step]} == file && $file == ./etc/ballast/* ]] || continue
		install -D /dev/stdin "$file" <<<"${STEP_LINES[step]//=\/etc\/ballast/=$WORK/etc/ballast}"
		[[ $file != */conf.d/* ]] || ballastd --check --config "$file" || return
	done
}

check_guides() {
	local page

	for page in "$GUIDES"/*.md; do
		check_guide "$(basename "$page" .md)" "$ROOT/tests/system" && check_settings || return
	done
}

# check_mentions PAGE...: each `ballast COMMAND --OPTION` in the prose is in that command's help.
check_mentions() {
	local words word help

	cat "$@" | tr '\n' ' ' | grep -oP '`\Kballast [a-z][^`]*' | sort -u >mentions || return
	while read -ra words; do
		[[ ${words[1]} == @(cluster|power) && ${words[2]:-} ]] || words=(ballast "${words[1]}" '' "${words[@]:2}")
		help=$(ballast "${words[1]}" ${words[2]:+"${words[2]}"} --help) || return
		for word in "${words[@]}"; do
			[[ $word != --* || $help == *" $word "* ]] || fail "ballast ${words[1]} has no $word" || return
		done
	done <mentions
}

# refuses MESSAGE LINE...: as a page whose test follows the section "Tested".
refuses() {
	printf '%s\n' '## Tested' '    root# true' 'Some prose.' "${@:2}" >page.md
	run -1 check_guide page .
	assert_contains "$output" "$1"
}

# compare STATUS SHOWN PRINTED
compare() {
	run "-$1" printed_as_shown "$2" <(echo "$3")
}

@test "each guide has a test that follows all its steps, and its settings pass the agent's check" {
	run -0 check_guides
	assert_contains "$output" 'has no mistakes'
}

@test "the commands and options that the guides only mention exist" {
	run -0 check_mentions "$GUIDES"/*.md
	run -1 check_mentions <(echo 'Try `ballast top --at 03:00` or `ballast logs --flow`.')
	assert_contains "$output" 'has no --flow'
	run -2 check_mentions <(echo '`ballast cluster state`')
}

@test "each exception has a reason, and a command that is still in its guide" {
	local guide heading start reason

	while IFS='|' read -r guide heading start reason; do
		[[ $guide && $guide != '#'* ]] || continue
		[[ $start && $reason ]] || fail "an exception of $guide lacks its command or its reason"
		sed -n "/^#* $heading\$/,/^#/p" "$GUIDES/$guide.md" >section
		grep -qF -e "# $start" -e "\$ $start" section || fail "\"$heading\" of $guide.md no longer has: $start"
	done <"$GUIDE_EXCEPTIONS"
}

@test "a page with no test, a section that no test follows, and a block that is no step are refused" {
	GUIDES=.
	refuses 'has no test'
	printf '\t%s\n' "follow 'Tested'" >guide_page.bats
	check_guide page .
	refuses 'no test follows "New"' '## New' '    alice$ true'
	refuses 'must start with a prompt' '    sudo ballast status'
	refuses 'must start with a prompt' '1. In a list:' '       root# true'
	refuses 'prompt is not one' '    root# true' '    dave$ true'
	refuses 'prompt is not one' '    root# true' '    $ true'
	refuses "follows a file's content" '    # /etc/x' '    root# true'
	refuses 'four spaces' '```' 'true' '```'
}

@test "output may differ in ids, measured figures and columns, and in nothing else" {
	STEP_USERS=(root) STEP_TEXTS=('ballast run --mem 64M')
	compare 0 'job 2 (sort): limit 64M, peak 63M, 52 J' 'ballast: job 17 (sort): limit 64M, peak 1.2G, 1.5 kJ'
	compare 0 $'3  a  1.98\n...\nwaits for 4 CPUs;\n  it is number 1' $'12 a running 0.00\nx\nwaits for 4 CPUs; it is number 1'
	compare 1 'limit 64M' 'limit 32M'
	compare 1 '5 of 6 results' '4 of 6 results'
	compare 1 'job 2 runs' 'job 2 never runs'
	compare 1 'peak 63M' 'peak -'
	compare 1 'a.b (c)' 'axb c'
	compare 1 $'one\ntwo' $'two\none'
	compare 1 $'one\none' 'one'
	compare 1 'one' ''
}
