# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/reference/settings.md as scdoc's input for ballast.conf(5). A table's row becomes a tagged paragraph.

function inline(text) {
	gsub(/\\\|/, "|", text)
	gsub(/\]\([^)]*\)/, "\001", text)
	while (match(text, /\[[^[]*\001/))
		text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1, RLENGTH - 2) substr(text, RSTART + RLENGTH)
	gsub(/[][\\*_]/, "\\\\&", text)
	gsub(/`/, "*", text)
	return text
}

function row(line,    cells, count) {
	count = split(substr(line, 3, length(line) - 4), cells, / \| /)
	print inline(cells[1]) (count > 2 ? " (default: " inline(cells[2]) ")" : "")
	print "\t" inline(cells[count]) "\n"
}

BEGIN {
	print "ballast.conf(5) \"ballast " version "\"\n"
	print "# NAME\n\nballast.conf - settings of the ballast agent\n"
}

!/^    / && in_example { print "\t```"; in_example = 0 }

/^# / { print "# DESCRIPTION"; next }
/^## / { gsub(/`/, ""); print substr($0, 2); next }
/^\|---/ { in_table = 1; next }
/^\|/ { if (in_table) row($0); next }
/^$/ { in_table = 0 }
/^    / { if (!in_example++) print "\t```"; gsub(/\\/, "&&"); print "\t" substr($0, 5); next }
{ print inline($0) }

END { print "\n# SEE ALSO\n\n*ballast*(1), *ballastd*(8)" }
