# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/reference/settings.md as scdoc's input for ballast.conf(5). Each subject becomes a section,
# each setting a subsection, and a table's row a tagged paragraph.

# A reader cannot follow a link here, so one that leads to another page names that page's file.
function unlink(text,    link, middle, file) {
	while (match(text, /\[(`[^`]*`|[^][`])*\]\([^)]*\)/)) {
		link = substr(text, RSTART + 1, RLENGTH - 2)
		middle = index(link, "](")
		file = substr(link, middle + 2)
		sub(/#.*/, "", file)
		text = substr(text, 1, RSTART - 1) substr(link, 1, middle - 1) \
			(file ? " (" file ")" : "") substr(text, RSTART + RLENGTH)
	}
	return text
}

function inline(text) {
	text = unlink(text)
	gsub(/\\\|/, "|", text)
	gsub(/[][\\*_]/, "\\\\&", text)
	gsub(/`/, "*", text)
	return text
}

function row(line,    cells) {
	split(substr(line, 3, length(line) - 4), cells, / \| /)
	print inline(cells[1]) "\n\t" inline(cells[2]) "\n"
}

# A paragraph or a list's item is one line for scdoc, so that Markdown may wrap it anywhere.
function end_paragraph() {
	if (paragraph)
		print inline(paragraph)
	paragraph = ""
}

function end_example() {
	if (in_example)
		print "\t```"
	in_example = 0
}

BEGIN {
	print "ballast.conf(5) \"ballast " version "\"\n"
	print "# NAME\n\nballast.conf - settings of the ballast agent\n"
}

!/^    / { end_example() }
/^(- |$)/ { end_paragraph() }

/^# / { print "# DESCRIPTION"; next }
/^## .*`/ { gsub(/`/, ""); print substr($0, 2); next }
/^## / { print toupper(substr($0, 2)); next }
/^### / { print substr($0, 2); next }
/^\|---/ { in_table = 1; next }
/^\|/ { if (in_table) row($0); next }
/^$/ { in_table = 0; print; next }
/^    / { if (!in_example++) print "\t```"; gsub(/\\/, "&&"); print "\t" substr($0, 5); next }
{ sub(/^ +/, ""); paragraph = paragraph (paragraph ? " " : "") $0 }

END {
	end_paragraph()
	end_example()
	print "\n# SEE ALSO\n\n*ballast*(1), *ballastd*(8)\n"
	print "The pages that are named above, such as memory.md, are installed under"
	print "_share/doc/ballast/docs/reference_."
}
