# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Reads a page of docs/guides into steps. Each indented block of the page must be one of these:
#
#   root# COMMAND       or alice$, bob$, carol$, or build$ for the machine that builds. A \ continues it
#   OUTPUT              lines that it prints, in this order; "..." marks lines that are left out
#
#   # /etc/PATH         a file, whose whole content follows
#
# Anything else is refused, so that nothing which looks like a command can go untested.

GUIDES=${BASH_SOURCE[0]%/*}/../../docs/guides
GUIDE_EXCEPTIONS=${BASH_SOURCE[0]%/*}/guide_exceptions

# add_step WHO TEXT: a command and its user, or "file" and a path.
add_step() {
	STEP_HEADINGS+=("$heading") STEP_USERS+=("$1") STEP_TEXTS+=("$2") STEP_LINES+=('')
	in_block=1
}

add_block_line() {
	if [[ $1 =~ ^(root)#\ (.*) || $1 =~ ^(alice|bob|carol|build)\$\ (.*) ]]; then
		[[ ! $in_block || ${STEP_USERS[-1]} != file ]] || fail "a command follows a file's content" || return
		add_step "${BASH_REMATCH[@]:1}"
	elif [[ ! $in_block ]]; then
		[[ $1 == '# /'* ]] || fail 'a block must start with a prompt or a path' || return
		add_step file "${1#\# }"
	elif [[ ${STEP_TEXTS[-1]} == *\\ ]]; then
		STEP_TEXTS[-1]+=$'\n'$1
	elif [[ ${STEP_USERS[-1]} != file && $1 =~ ^[a-z0-9]*[#\$]\  ]]; then
		fail 'this prompt is not one that the tests know'
	else
		STEP_LINES[-1]+=$1$'\n'
	fi
}

# read_guide NAME: sets GUIDE, and the arrays STEP_HEADINGS, STEP_USERS, STEP_TEXTS and STEP_LINES.
read_guide() {
	local line lines heading='' in_block=''

	GUIDE=$1 STEP_HEADINGS=() STEP_USERS=() STEP_TEXTS=() STEP_LINES=()
	mapfile -t lines <"$GUIDES/$1.md" || return
	for line in "${lines[@]}"; do
		case $line in
		'') ;;
		'    '*) add_block_line "${line:4}" ;;
		*'```'* | *'~~~'* | $'\t'*) fail 'indent a block by four spaces' ;;
		'#'*) heading=${line#* } in_block='' ;;
		*) in_block='' ;;
		esac || fail "in $1.md, at: $line" || return
	done
}

# is_exception STEP: guide_exceptions says why no guest types it.
is_exception() {
	local guide heading start reason

	while IFS='|' read -r guide heading start reason; do
		[[ $guide == "$GUIDE" && $heading == "${STEP_HEADINGS[$1]}" && $reason ]] || continue
		[[ ${STEP_TEXTS[$1]} != "$start"* ]] || return 0
	done <"$GUIDE_EXCEPTIONS"
	return 1
}

# printed_as_shown SHOWN FILE: by the rules of guide_output.awk.
printed_as_shown() {
	local step typed=''

	for step in "${!STEP_TEXTS[@]}"; do
		typed+=" ${STEP_TEXTS[step]}"
		[[ ${STEP_USERS[step]} != file ]] || typed+=" ${STEP_LINES[step]}"
	done
	SHOWN=$1 TYPED=$typed awk -f "${GUIDE_EXCEPTIONS%/*}/guide_output.awk" "$2"
}
