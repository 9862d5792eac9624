# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The table of make bench-guard, from one line for each run of a case. The stall is the median of
# the rounds, and the other figures are the worst. The file that `ratios` names gets a line for each
# setting: its two words, and each round's stall over that of the better peer.

function worst(table, key, value) {
	if (!(key in table) || value + 0 > table[key]) table[key] = value + 0
}

function median(key, i, j, below, count) {
	count = runs[key]
	for (i = 1; i <= count; i++) {
		below = 0
		for (j = 1; j <= count; j++)
			below += stalls[key, j] < stalls[key, i] || (stalls[key, j] == stalls[key, i] && j < i)
		if (below == int(count / 2)) return stalls[key, i]
	}
}

function verdict(met) { return met ? "met" : "MISSED" }

function judge(setting, ours, peer, text, round, line) {
	ours = setting " ballast"
	if (setting ~ /fits/) return "no action: " verdict(!actions[ours])
	if ((setting " earlyoom") in runs && (setting " oomd") in runs) {
		peer = setting (median(setting " oomd") < median(setting " earlyoom") ? " oomd" : " earlyoom")
		for (round = 1; round <= runs[ours]; round++)
			line = line " " stalls[ours, round] / (stalls[peer, round] ? stalls[peer, round] : 1)
		print setting line >ratios
	}
	text = "no bystander: " verdict(!killed[ours])
	return setting ~ /^swap/ ? text "; no work lost: " verdict(!lost[ours] && !unfinished[ours]) : text
}

{
	key = $1 " " $2 " " $3
	if (!(key in runs)) order[++count] = key
	stalls[key, ++runs[key]] = $4 + 0
	worst(killed, key, $5)
	worst(lost, key, $6)
	worst(unfinished, key, $7)
	units[key] = $8
	worst(seconds, key, $9)
	worst(actions, key, $10)
}

END {
	format = "%-7s %-6s %-9s %9s %11s %10s %11s %8s\n"
	printf "\n" format, "SWAP", "LOAD", "GUARD", "STALL", "BYSTANDERS", "WORK LOST", "UNFINISHED", "TIME"
	for (i = 1; i <= count; i++) {
		key = order[i]
		split(key, words, " ")
		printf format, words[1] == "swap" ? "yes" : "no", words[2], words[3], median(key) " ms", killed[key] " of 4",
			lost[key] " of " units[key], unfinished[key], seconds[key] " s"
		if (words[3] == "ballast") print "        " judge(words[1] " " words[2])
	}
}
