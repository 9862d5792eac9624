# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Four real ballast-cluster processes over simulated nodes, on three etcd members, whose
# authentication is switched on along the way. One cluster serves all the tests, in this order.
#
# The budget of 760 W has room for one node at its maximum. Tokens last a second or two.

bats_require_minimum_version 1.5.0
load cluster

ALL='n[1-4]'

setup_file() {
	SITE=$(mktemp -d)
	export SITE SITE_SETTINGS=NodeTimeout=3s DIRECT=1
	export MORE_ETCD_OPTIONS='--bcrypt-cost 4 --auth-token-ttl 1'
	start_site https <(echo "Entity=$ALL Type=Node IdleWatts=110 MaxWatts=400 DownWatts=0 PowerSaveWatts=0")
	simulator limit cluster 760
}

teardown_file() {
	stop_site
}

teardown() {
	check_site || return
	# No password is ever logged.
	[[ ! -d $SITE/passwords ]] || run -1 grep -rFf <(cat "$SITE"/passwords/*) "$SITE"/logs/n*
}

# join NODE [SETTINGS]: with the node's own password.
join() {
	start_member "$1" "SafeShare=120 NodePasswordFile=passwords/node-$1.password ${2:-}"
}

join_as_candidate() {
	join "$1" CoordinatorPasswordFile=passwords/coordinator.password
}

moves_to() {
	want "$1"
	served "$1"
}

logged() {
	grep -qF "$2" "$SITE/logs/$1"
}

# stored KEY FIELD: of the key's record in an etcd without authentication.
stored() {
	etcd_call nobody kv/range "{\"key\":$(etcd_key "$1")}" | json ".kvs[0].$2"
}

# fields_are KEY NAMES
fields_are() {
	assert_equal "$(stored "$1" value | base64 -d | grep -o '"[^"]*":' | tr -d '":' | xargs)" "$2"
}

# is_denied USER KEY: it can neither write the key nor delete it.
is_denied() {
	local key

	key="{\"key\":$(etcd_key "$2")}"
	output_matches 'permission denied' etcd_call "$1" kv/put "$key"
	output_matches 'permission denied' etcd_call "$1" kv/deleterange "$key"
	output_matches 'permission denied' etcd_call "$1" kv/txn "{\"success\":[{\"request_put\":$key}]}"
}

# How often the members have refused a token, by their own count.
tokens_refused() {
	local ports port

	read -ra ports < <(simulator ports)
	for port in "${ports[@]:6}"; do
		curl -sS --noproxy '*' "http://127.0.0.1:$port/metrics"
	done | awk '/^grpc_server_handled_total.*Unauthenticated.*"Txn"/ { sum += $2 } END { print sum }'
}

moves_past_refusals() {
	moves_to n3 && moves_to n4 && assert_between "$(tokens_refused)" "$1 + 2" 1000000
}

# Work moves about until tokens have run out under it, and no node complains of that.
outlives_tokens() {
	wait_for all_report
	wait_for moves_past_refusals "$(tokens_refused)"
	run -1 grep token "$SITE"/logs/n?
}

@test "without authentication the cluster needs no password, and stores what it always did" {
	start_members n{1..4}
	wait_for all_report
	wait_for cluster cap 760
	moves_to n1
	assert_equal "$(etcd_call nobody kv/range '{"key":"AA==","range_end":"AA=="}' | json '.kvs[].key' |
		while read -r key; do base64 -d <<<"$key" && echo; done | xargs)" \
		"$(echo /ballast/default/{grants/n{1..4},leader,ledger,orders,reports/n{1..4}})"
	assert_equal "$(stored orders value | base64 -d)" \
		'{"version":1,"budgets":{"(cluster)":760},"reservations":[],"declared":{}}'
	fields_are leader 'version node'
	fields_are ledger version
	fields_are grants/n1 'version serial grant_watts charged_watts safe_watts'
	fields_are reports/n1 'version serial cap_watts safe_watts floor_watts max_watts watts demand priority watts'
}

@test "passwords can be handed out before authentication is on, and a node that has none then goes silent" {
	cluster roles --apply "$SITE/passwords"
	((EUID)) || chown nobody "$SITE/passwords" "$SITE"/passwords/node-*
	stop TERM n{1..3}
	join_as_candidate n1
	join_as_candidate n2
	join n3
	wait_for logged n3 'etcd has authentication off, so NodePasswordFile is not used'
	wait_for all_report

	cluster roles --apply "$SITE/passwords" --enable
	sed '$a AdminPasswordFile=passwords/admin.password' "$SITE/direct.conf" >"$SITE/admin.conf"
	want n4
	wait_for logged n4 'etcd has authentication on; set NodePasswordFile'
	wait_for status_has '.nodes[name=n4].state' silent
	stop TERM n4
	join n4
	served n4
}

@test "a node's credentials cannot set the budget, any grant, or another node's report" {
	local key

	for key in orders grants/n3 grants/n4 grants/n5 leader ledger reports/n4 reports/n30 reports/n3/x other; do
		is_denied node-n3 "$key"
	done
	sed 's/admin.password/node-n3.password/' "$SITE/admin.conf" >"$SITE/bad.conf"
	run -1 ballast cluster cap 5kW --config "$SITE/bad.conf"
	assert_contains "$output" 'etcd has no user ballast/default/admin with the password in'
	run -1 ballast cluster cap 5kW --config "$SITE/n3.conf"
	assert_contains "$output" 'set AdminPasswordFile'
	status_has '.budgets[0].budget_watts' 760
}

@test "nor can they revoke another's lease, and the other roles keep to their own keys" {
	local key lease

	for key in leader reports/n4; do
		lease=$(etcd_call node-n3 kv/range "{\"key\":$(etcd_key "$key")}" | json '.kvs[0].lease')
		output_matches 'permission denied' etcd_call node-n3 lease/revoke "{\"ID\":\"$lease\"}"
	done
	is_denied coordinator orders
	is_denied coordinator reports/n1
	is_denied admin grants/n1
	is_denied admin leader
	is_denied reader orders
	output_matches 'permission denied' etcd_call admin kv/range '{"key":"AA==","range_end":"AA=="}'
}

@test "the administrator reserves and declares, and Slurm's hook needs only the reader's password" {
	cluster declare down n3
	cluster declare up n3
	cluster reserve 280 --from +1h --to +1h
	sed 's/Admin/Reader/; s/admin/reader/' "$SITE/admin.conf" >"$SITE/reader.conf"
	run -1 ballast cluster unreserve 1 --config "$SITE/reader.conf"
	assert_contains "$output" 'set AdminPasswordFile under [cluster]'

	simulator demand "$ALL" 0 0
	start_hook n1 "$SITE/reader.conf"
	wait_for grep -q 'The job waits (power_reserved)' "$SITE/comments"
	cluster unreserve 1
	wait_for grep -q 'The job starts' "$SITE/comments"
}

@test "simple tokens are renewed as they run out" {
	outlives_tokens
}

@test "when the leader dies, only a node with the coordinator's password takes over" {
	local leader

	leader=$(status_of .leader)
	assert_matches "$leader" '^n[12]$'
	# n4 thinks that it has the password, and finds out at once that it does not.
	stop TERM n4
	join n4 CoordinatorPasswordFile=passwords/reader.password
	wait_for logged n4 'this node cannot lead: etcd has no user ballast/default/coordinator'
	logged n3 'there is no CoordinatorPasswordFile, so n3 does not stand for election'
	moves_to n3

	stop KILL "$leader"
	moves_to n4
	status_has .leader "n$((3 - ${leader#n}))"
	join_as_candidate "$leader"
}

@test "a node takes up a new password with no restart" {
	echo 'a new päss"word' >"$SITE/passwords/node-n3.password"
	output_matches '0 made, 1 changed' cluster roles --apply "$SITE/passwords"
	moves_to n3
	moves_to n4 # which needs n3's report
}

@test "a leader that may not write grants says so and resigns, until its role is mended" {
	etcd_call root auth/role/revoke \
		"{\"role\":\"ballast/default/coordinator\",\"key\":$(etcd_key grants/),\"range_end\":$(etcd_key grants0)}"
	want n3
	wait_for grep -q 'cannot lead: etcd does not permit .* ballast cluster roles --apply' "$SITE"/logs/n[12]
	output_matches '0 made, 1 changed' cluster roles --apply "$SITE/passwords"
	served n3
}

@test "a leader whose own password is refused resigns, and goes silent" {
	local leader

	wait_for leader_is_not none
	leader=$(status_of .leader)
	: >"$SITE/logs/$leader"
	etcd_call root auth/user/changepw "{\"name\":\"ballast/default/node/$leader\",\"password\":\"other\"}"
	want "$leader"
	wait_for logged "$leader" 'no longer leading'
	wait_for status_has ".nodes[name=$leader].state" silent
	output_matches '0 made, 1 changed' cluster roles --apply "$SITE/passwords"
	served "$leader"
}

@test "the members restart one by one with JWTs, which are renewed as they run out or roles change" {
	local member

	openssl rand -hex 32 >"$SITE/jwt.key"
	for member in 0 1 2; do
		stop TERM "etcd$member"
		moves_to "n$((member + 1))"
		MORE_ETCD_OPTIONS="--bcrypt-cost 4 --auth-token jwt,sign-method=HS256,priv-key=$SITE/jwt.key,ttl=3s" \
			start_etcd "$member"
	done
	for member in 4 1 2 3; do # so that no simple token is left
		moves_to "n$member"
	done
	outlives_tokens
	etcd_call root auth/role/add '{"name":"unrelated"}'
	moves_to n1
	run -1 grep 'auth store\|in header' "$SITE"/logs/n?
}
