# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/settings.md as ballast.conf(5). A table's row becomes a tagged paragraph.

function inline(text) {
	gsub(/\\\|/, "|", text)
	gsub(/\\/, "\\\\e", text)
	gsub(/\]\([^)]*\)/, "\001", text)
	while (match(text, /\[[^[]*\001/))
		text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1, RLENGTH - 2) substr(text, RSTART + RLENGTH)
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return "\\&" text
}

function row(line,    cells, count) {
	count = split(substr(line, 3, length(line) - 4), cells, / \| /)
	print ".TP\n" inline(cells[1]) (count > 2 ? " (default: " inline(cells[2]) ")" : "")
	print inline(cells[count])
}

BEGIN {
	print ".TH BALLAST.CONF 5 \"\" \"ballast " version "\""
	print ".SH NAME\nballast.conf \\- settings of the ballast agent"
}

!/^    / && in_example { print ".fi\n.RE"; in_example = 0 }

/^# / { print ".SH DESCRIPTION"; next }
/^## / { gsub(/`/, ""); print ".SH " inline(substr($0, 4)); next }
/^\|---/ { in_table = 1; next }
/^\|/ { if (in_table) row($0); next }
/^$/ { in_table = 0; print ".PP"; next }
/^- / { print ".IP \\(bu 2\n" inline(substr($0, 3)); next }
/^    / { if (!in_example++) print ".RS\n.nf"; print inline(substr($0, 5)); next }
{ sub(/^ +/, ""); print inline($0) }

END { print ".SH \"SEE ALSO\"\n.BR ballast (1),\n.BR ballastd (8)" }
