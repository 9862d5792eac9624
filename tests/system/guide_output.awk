# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Fails unless the input has each line of $SHOWN, in that order. Several shown lines may be parts of one
# printed line, which the page wraps. Where the page has two spaces or more, it may have left columns out.
#
# Ids and measured figures may differ. A count below 100 in a sentence may not, nor a figure that the
# page's commands or settings give, which are in $TYPED.

function is_exact(figure, before, after)
{
	sub(/^\(/, "", figure)
	sub(/[,;:.)]+$/, "", figure)
	if (figure !~ /^[0-9][0-9]?$/ || after ~ /^(W|k?J)[,;:.)]*$/)
		return figure in typed
	return (before after) != "" && before !~ /^\(?([Jj]ob|Array|pid|process)$/
}

function word_pattern(word, before, after)
{
	if (!is_exact(word, before, after))
		gsub(/[0-9][0-9.smhKMG%]*/, "\001", word)
	gsub(/[][().*+?^$|{}\\]/, "\\\\&", word)
	gsub(/\001/, "[0-9][0-9.smhKMG%]*", word)
	if (word ~ /^k?J[,;]?$/)
		sub(/^k?J/, "k?J", word)
	return word
}

function line_pattern(line,    columns, column_count, words, count, pattern, i, j)
{
	column_count = split(line, columns, /  +/)
	for (i = 1; i <= column_count; i++) {
		count = split(columns[i], words, " ")
		for (j = 1; j <= count; j++)
			pattern = pattern word_pattern(words[j], words[j - 1], words[j + 1]) " +"
		if (count && i < column_count)
			pattern = pattern "(.* )?"
	}
	return " " pattern
}

{ printed[NR] = " " $0 " " }

END {
	for (i = split(ENVIRON["TYPED"], words, /[ \n=,:]+/); i; i--)
		typed[words[i]] = 1
	count = split(ENVIRON["SHOWN"], shown, "\n")
	at = 1
	for (i = 1; i <= count; i++) {
		if (shown[i] ~ /^ *(\.\.\.)?$/)
			continue
		pattern = line_pattern(shown[i])
		while (at <= NR && !match(printed[at], pattern))
			at++
		if (at > NR) {
			print "the guide shows this line, which was not printed:\n" shown[i]
			exit 1
		}
		printed[at] = substr(printed[at], RSTART + RLENGTH - 1)
	}
}
