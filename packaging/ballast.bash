# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Bash completion for ballast. It reads --help, so it knows each command and option.

# _ballast_subcommands PROGRAM [WORD]: the words that may come next.
_ballast_subcommands() {
	"$1" --help | sed -En "s/^  ${2:+$2 }([a-z]+)( [a-z]+)?  .*/\1/p"
	[[ $2 != cluster ]] || "$1" cluster help | sed -En 's/^  ([a-z]+)  .*/\1/p'
} 2>/dev/null

_ballast() {
	local program=$1 current=$2 previous=$3 command=("${COMP_WORDS[@]:1:1}") help words i

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]] && type -t _command_offset >/dev/null; then
			_command_offset $((i + 1))
			return
		fi
	done
	if ((COMP_CWORD == 1)); then
		words="$(_ballast_subcommands "$program" '') --help --version"
	else
		words=$(_ballast_subcommands "$program" "${command[0]}")
		if ((COMP_CWORD > 2)); then
			[[ $'\n'$words$'\n' != *$'\n'"${COMP_WORDS[2]}"$'\n'* ]] || command+=("${COMP_WORDS[2]}")
			words=''
		fi
		help=$("$program" "${command[@]}" --help 2>/dev/null)
		if [[ $current == -* ]]; then
			words="$(sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help") --help"
		elif [[ $previous == --job || ($previous != -* && ${help%%$'\n'*} == *JOB*) ]]; then
			# Ids only: a name is a user's text, and compgen would expand it.
			[[ ${command[0]} =~ ^(logs|rerun)$ ]] && words=--all || words=''
			words=$("$program" jobs ${words:+"$words"} 2>/dev/null | sed -En 's/^ *((slurm-)?[0-9]+(_[0-9]+)?)(_\[| ).*/\1/p')
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u)
}

complete -o default -F _ballast ballast
