# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A real terminal, through tmux, for what only a person would otherwise see.

terminal() {
	LANG=C.UTF-8 tmux -u -f /dev/null -S "$WORK/tmux-$$" "$@"
}

# open_terminal COLUMNS LINES COMMAND: when the command ends, the screen shows "exit status N".
open_terminal() {
	SHELL=/bin/sh terminal new-session -d -x "$1" -y "$2" "$3; echo exit status \$?; read line" 3>&-
}

resize_terminal() {
	terminal resize-window -x "$1" -y "$2"
}

press() {
	terminal send-keys "$@"
}

screen_shows() {
	output_matches "$1" terminal capture-pane -p
}
