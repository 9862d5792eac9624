# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# LC_ALL=C awk -v title=TEXT -f to-svg.awk SCREEN: what `tmux capture-pane -e` prints, as a picture.
# The picture has its own background, so it looks the same on a light page and a dark one. Each word
# is placed and the plots' characters become rectangles, so the reader's font cannot shift a column.

BEGIN {
	WIDTH = 8; HEIGHT = 16; BASELINE = 12; MARGIN = 14
	INK = "#d7dce2"; PAPER = "#1b2028"
	split("#1b2028 #ff7b72 #6fd07c #e8c15a #79b8ff #d2a8ff #5fd0d8 #d7dce2", PALETTE, " ")

	# Each shape is rectangles within a cell: x, y, width and height.
	split("▁ ▂ ▃ ▄ ▅ ▆ ▇ █", blocks, " ")
	for (i = 1; i <= 8; i++)
		SHAPE[blocks[i]] = "0 " (HEIGHT - 2 * i) " 8 " 2 * i
	SHAPE["░"] = SHAPE["█"]
	SHAPE["─"] = "0 8 8 1"
	SHAPE["╌"] = "0 8 2 1 4 8 2 1"
	SHAPE["│"] = "4 0 1 16"
	SHAPE["┤"] = "4 0 1 16 0 8 4 1"
	SHAPE["└"] = "4 0 1 8 4 8 4 1"
	set_style(0)
}

function fail(why) {
	print FILENAME ":" FNR ": " why >"/dev/stderr"
	failed = 1
	exit 1
}

function set_style(code) {
	if (code == 0) {
		colour = INK
		bold = dim = underline = reverse = 0
	} else if (code == 1) bold = 1
	else if (code == 2) dim = 1
	else if (code == 4) underline = 1
	else if (code == 7) reverse = 1
	else if (code >= 30 && code <= 37) colour = PALETTE[code - 29]
	else if (code == 39) colour = INK
	else if (code != 49) fail("cannot draw the terminal attribute " code)
}

# Rectangles of one paint share a path, so that no seam shows between neighbours.
function add_rectangle(paint, x, y, width, height) {
	if (!(paint in path))
		paints[++paint_count] = paint
	path[paint] = path[paint] "M" (MARGIN + column * WIDTH + x) " " (MARGIN + (NR - 1) * HEIGHT + y) \
		"h" width "v" height "h-" width "z"
}

function paint_of(fill, faint) {
	return "fill='" fill "'" (faint ? " opacity='" faint "'" : "")
}

function advance(cells, visible) {
	if (reverse)
		add_rectangle(paint_of(colour), 0, 0, cells * WIDTH, HEIGHT)
	if (underline)
		add_rectangle(paint_of(colour), 0, HEIGHT - 2, cells * WIDTH, 1)
	column += cells
	if (visible || reverse) {
		rows = NR
		columns = column > columns ? column : columns
	}
}

function add_word(word,    escaped) {
	escaped = word
	gsub(/&/, "\\&amp;", escaped)
	gsub(/</, "\\&lt;", escaped)
	text = text "<text x='" (MARGIN + column * WIDTH) "' y='" (MARGIN + (NR - 1) * HEIGHT + BASELINE) "'" \
		(length(word) > 1 ? " textLength='" length(word) * WIDTH "'" : "") \
		(reverse || dim || colour != INK ? " " paint_of(reverse ? PAPER : colour, dim ? 0.6 : 0) : "") \
		(bold ? " font-weight='bold'" : "") ">" escaped "</text>\n"
	advance(length(word), 1)
}

function add_shape(character,    n, count, i) {
	count = split(SHAPE[character], n, " ")
	for (i = 1; i < count; i += 4)
		add_rectangle(paint_of(colour, character == "░" ? 0.3 : 0), n[i], n[i + 1], n[i + 2], n[i + 3])
	advance(1, 1)
}

{
	column = 0
	for (rest = $0; rest != ""; rest = substr(rest, used + 1)) {
		if (match(rest, /^\033\[[0-9;]*m/)) {
			used = RLENGTH
			count = split(substr(rest, 3, used - 3), codes, ";")
			for (i = 1; i <= count; i++)
				set_style(codes[i] + 0)
		} else if (match(rest, /^ +/)) {
			advance(used = RLENGTH)
		} else if (match(rest, /^[!-~]+/)) {
			add_word(substr(rest, 1, used = RLENGTH))
		} else if (substr(rest, 1, used = 3) in SHAPE) {
			add_shape(substr(rest, 1, used))
		} else {
			fail("cannot draw the character in column " column + 1)
		}
	}
}

END {
	if (failed)
		exit 1
	if (!rows)
		fail("the screen is empty")
	size = "width='" (columns * WIDTH + 2 * MARGIN) "' height='" (rows * HEIGHT + 2 * MARGIN) "'"
	print "<svg xmlns='http://www.w3.org/2000/svg' " size " viewBox='0 0 " (columns * WIDTH + 2 * MARGIN) " " \
		(rows * HEIGHT + 2 * MARGIN) "' " paint_of(INK)
	print " font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='13.25'>"
	print "<title>" title "</title>"
	print "<rect " size " rx='6' " paint_of(PAPER) "/>"
	for (i = 1; i <= paint_count; i++)
		print "<path " paints[i] " d='" path[paints[i]] "'/>"
	print text "</svg>"
}
