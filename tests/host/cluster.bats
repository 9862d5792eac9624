# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Twenty real ballast-cluster processes over simulated nodes, on three etcd members that demand
# client certificates, and n01 to n03 may lead. One cluster serves all the tests. Each leaves it whole, and fails if the caps
# ever added up to more than a budget.
#
# Nodes have a floor of 110 W, a safe share of 120 W and a maximum of 400 W. So of the usual budget
# of 3520 W, 1120 W can move: enough for four nodes at their maximum.

bats_require_minimum_version 1.5.0
load cluster

ALL='n[01-20]'
NODES=(n{01..20})

setup_file() {
	SITE=$(mktemp -d)
	export SITE SITE_SETTINGS='NodeTimeout=4s ReservationLead=1h' CANDIDATES='n0[1-3]'
	start_site https "$SOURCE_ROOT/docs/examples/racks.conf"
	simulator limit cluster 3520
}

teardown_file() {
	stop_site
}

teardown() {
	check_site
}

# lower CENTER WATTS: once confirmed, it is checked like any other limit.
lower() {
	local center=(--center "$1")

	[[ $1 != cluster ]] || center=()
	cluster cap "$2" "${center[@]}" --wait 30s
	simulator limit "$1" "$2"
}

raise() {
	simulator limit cluster "$1"
	cluster cap "$1"
}

status_shows() {
	assert_matches "$(cluster status)" "$1"
}

trapped_is() {
	assert_matches "$(simulator trapped)" "$1"
}

@test "a node that has never reported counts its maximum, and none is raised before there is a budget" {
	run -2 cluster cap 3520
	assert_contains "$output" 'add up to 8000 W'
	assert_contains "$output" 'start ballast-cluster on those 20'

	want 'n[01-04]'
	start_members "${NODES[@]}"
	wait_for all_report
	wait_for status_has '.budgets[0].charged_watts' 2400
	status_has '.budgets[0].state' unset
	assert_matches "$(simulator counts)" '^0 '
	((EUID)) || assert_equal "$(ps -o user= -p "$(<"$SITE/pids/n01")")" nobody
}

@test "a budget below the safe shares is refused, with the remedy" {
	run -2 cluster cap 2399
	assert_contains "$output" 'allow at least 2400 W, lower SafeShare'
	status_has '.budgets[0].state' unset
}

@test "a node that refuses a budget stops the first one from being set" {
	simulator agent n20 refusing
	wait_for status_has '.nodes[name=n20].problem' 'its meter sees only the CPUs'
	run -2 cluster cap 3520
	assert_contains "$output" "n20 refuses a cluster's budget: its meter sees only the CPUs"
	simulator agent n20 running
	wait_for all_report
}

@test "watts follow the important work, and status shows grant, draw and state" {
	cluster cap 3.52kW
	served 'n[01-04]'
	want 'n[11-14]'
	served 'n[11-14]'
	caps_are 'n[01-10,15-20]' 120 140
	wait_for status_shows 'n11 +rack2 +busy +9 +120 W +400 W +400 W +(400|39.) W +(400|39.) W +(39|40). W'
}

@test "etcd is reached only with a client certificate, and only if it has one that we trust" {
	make_certificate other other
	sed 's/CertFile.*//' "$SITE/direct.conf" >"$SITE/bad.conf"
	run -1 ballast cluster status --config "$SITE/bad.conf"
	assert_contains "$output" 'etcd at https://127.0.0.1:'
	sed 's/ca.crt/other.crt/' "$SITE/direct.conf" >"$SITE/bad.conf"
	run -1 ballast cluster status --config "$SITE/bad.conf"
	assert_contains "$output" 'certificate problem'
	sed 's/https/http/' "$SITE/direct.conf" >"$SITE/bad.conf"
	run -2 ballast cluster status --config "$SITE/bad.conf"
	assert_contains "$output" 'would not use the certificates'
}

@test "a rack's budget nests in the cluster's, and admit answers under both" {
	run -2 cluster cap 1199 --center rack2
	lower rack2 1600
	wait_for caps_are 'n[11-14]' 210 235
	wait_for caps_are 'n[01-10]' 185 200

	simulator demand "$ALL" 0 0
	wait_for cluster admit --nodes 'n[01-03],n11'
	run -75 cluster admit --nodes 'n[11-12]' --json
	assert_equal "$(json .reason .center .projected_watts <<<"$output")" $'power_not_available\nrack2\n1760'
	run -75 cluster admit --nodes 'n[01-05]'
	assert_contains "$output" 'the cluster would need 3800 W, of 3520 W'

	simulator limit rack2 off
	cluster cap off --center rack2
}

@test "a reservation takes effect ahead of its start, and holds back jobs that would run into it" {
	run -2 cluster reserve 1121 --from +5h --to +1h
	assert_contains "$output" 'with 1121 W reserved'
	cluster reserve 1kW --from +5h --to +1h
	cluster admit --nodes n01 --time 2h
	run -75 cluster admit --nodes n01 --time 6h
	assert_contains "$output" power_reserved
	status_has '.budgets[0].reserved_watts' 0

	want 'n[01-04]'
	cluster reserve 560 --from +30m --to +1h --wait 30s
	simulator limit cluster 2960
	wait_for caps_are 'n[01-04]' 254 275

	simulator limit cluster 3520
	cluster unreserve 1
	cluster unreserve 2
	served 'n[01-04]'
}

@test "with made-up Slurm commands, the hook waits for as long as admit says so" {
	local hook

	cluster reserve 1kW --from +26h --to +1h
	start_hook n20 "$SITE/direct.conf"
	hook=$(<"$SITE/pids/hook")
	simulator demand "$ALL" 0 0
	wait_for grep -q 'JobId=7 AdminComment=The job waits (power_reserved)' "$SITE/comments"
	is_alive "$hook"
	cluster unreserve 3
	wait_for is_gone "$hook"
	rm "$SITE/pids/hook"
	assert_contains "$(tail -n 1 "$SITE/comments")" 'The job starts'
}

@test "a new leader takes over from one that is killed" {
	local leader

	leader=$(status_of .leader)
	want 'n[11-14]'
	served 'n[11-14]'
	stop KILL "$leader"
	want 'n[15-18]'
	served 'n[15-18]'
	leader_is_not "$leader"
	start_members "$leader"
	wait_for all_report
}

@test "a leader that is paused amid changing demand is replaced, and follows when it wakes" {
	local leader

	leader=$(status_of .leader)
	simulator churn 2
	signal STOP "$leader"
	wait_for leader_is_not "$leader"
	signal CONT "$leader"
	wait_for grep -q 'no longer leading' "$SITE/logs/$leader"
	wait_for all_report
	simulator churn 0
	want 'n[11-14]'
	served 'n[11-14]'
}

@test "a write that a deposed leader sent is refused when it arrives" {
	# A process that only leads, so that its every transaction is a write to the ledger.
	stop TERM n{01..03}
	SCHEME=http start_member n01 ''
	wait_for status_has .leader n01

	simulator link n01 trapping
	want 'n[15-18]'
	wait_for trapped_is held
	# With no successor, nothing but the lost lease stands in that write's way.
	wait_for status_has .leader null
	wait_for caps_are "$ALL" 120
	signal STOP n01
	simulator link n01 open
	wait_for trapped_is 'refused|written|failed'
	assert_equal "$(simulator trapped)" refused

	stop KILL n01
	start_members n{01..03}
	served 'n[15-18]'
}

@test "nodes that are cut off fall to their safe share, but stay charged until they say so" {
	simulator link 'n[15-16]' cut
	want 'n[11-14]'
	wait_for caps_are 'n[15-16]' 120
	wait_for status_has '.nodes[name=n15].state' silent
	wait_for caps_are 'n[11-14]' 250 270
	assert_between "$(status_of '.nodes[name=n15].charged_watts')" 392 400

	simulator link 'n[15-16]' open
	served 'n[11-14]'
}

@test "a node whose agent died keeps a lowered budget pending, with no raises, until it is declared down" {
	local raises

	simulator agent n11 dead
	wait_for status_has '.nodes[name=n11].state' silent
	cluster cap 2600
	read -r _ raises _ < <(simulator counts)
	want 'n[15-18]'
	wait_for caps_are 'n[01-10,12-20]' 120
	run -1 cluster cap 2600 --wait 1s
	assert_contains "$output" 'still pending'
	status_has '.budgets[0].state' pending
	assert_matches "$(simulator counts)" " $raises 0$"

	simulator agent n11 off
	stop KILL n11
	cluster declare down n11 --wait 30s
	simulator limit cluster 2600
	status_has '.nodes[name=n11].charged_watts' 10
	wait_for caps_are 'n[15-18]' 192 204

	cluster declare up n11 --wait 30s
	simulator agent n11 running
	start_members n11
	raise 3520
	served 'n[15-18]'
}

@test "a node whose ballast-cluster is killed falls at once, and one that is stopped hands its watts back" {
	stop KILL n15
	wait_for -t 5 caps_are n15 120
	stop TERM n16
	status_has '.nodes[name=n16].charged_watts' 120
	assert_between "$(status_of '.nodes[name=n15].charged_watts')" 392 400
	start_members n15 n16
	served 'n[15-18]'
}

@test "a second process under a node's name is given nothing" {
	stop TERM n20
	BALLAST_RUN_DIR=$SITE/n20 start twin ballast-cluster --config "$SITE/n20.conf" --node n15
	wait_for grep -q 'another ballast-cluster reports as n15' "$SITE/logs/twin"
	caps_are n20 120
	stop TERM twin
	start_members n20
}

@test "etcd may lose a member; without a quorum all fall to their safe shares, and come back with it" {
	stop KILL etcd0
	want 'n[11-14]'
	served 'n[11-14]'

	simulator churn 2
	signal STOP etcd1
	wait_for caps_are "$ALL" 120
	start_etcd 0
	signal CONT etcd1
	simulator churn 0
	want 'n[15-18]'
	served 'n[15-18]'
}

@test "everything restarts in the middle of lowering the budget, and the ledger survives" {
	wait_for all_report
	simulator agent n15 dead
	simulator churn 2
	wait_for cluster cap 3000
	stop KILL "${NODES[@]}" etcd{0..2}
	simulator agent 'n[01-10]' running

	start_etcd 0 1 2
	start_members "${NODES[@]}"
	simulator churn 0
	want 'n[11-14]'
	wait_for caps_are 'n[11-14]' 194 206
	lower cluster 3000
	caps_are n15 392 400
	assert_between "$(cut -d' ' -f1 < <(simulator counts))" 100 100000
}
