# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A cluster on the loopback address: three etcd members, and a real ballast-cluster for each
# simulated node. It enforces nothing, so it runs on any machine. For the tests, the demo and the
# benchmark, each of which sets $SITE to an empty directory first.

SOURCE_ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PATH=$SOURCE_ROOT/${BALLAST_BUILD:-build}:$SOURCE_ROOT/build/tests/system/programs:$PATH
# shellcheck source=tests/system/assertions.bash
source "$SOURCE_ROOT/tests/system/assertions.bash"

# start NAME COMMAND...: in the background, with its id and its log under that name.
start() {
	"${@:2}" &>>"$SITE/logs/$1" 3>&- </dev/null &
	echo $! >"$SITE/pids/$1"
	disown $!
}

# signal SIGNAL NAME...
signal() {
	local name

	for name in "${@:2}"; do
		kill "-$1" "$(<"$SITE/pids/$name")"
	done
}

# stop SIGNAL NAME...
stop() {
	local name

	signal "$@" || true
	for name in "${@:2}"; do
		wait_for is_gone "$(<"$SITE/pids/$name")"
		rm "$SITE/pids/$name"
	done
}

stop_site() {
	local files=("$SITE"/pids/*)

	[[ ! -e ${files[0]} ]] || stop KILL "${files[@]##*/}"
	rm -rf "$SITE"
}

# simulator ORDER...: prints the answer. simulator/main.c lists the orders.
simulator() {
	local answer

	echo "$*" 1<>"$SITE/orders"
	read -rt 20 answer <>"$SITE/answers" || fail "the simulator did not answer: $(<"$SITE/logs/simulator")" || return
	[[ ! $answer ]] || echo "$answer"
}

# make_certificate NAME AUTHORITY [OPTION OF OPENSSL]..., where an authority is its own.
make_certificate() {
	local signing=(-CA "$SITE/$2.crt" -CAkey "$SITE/$2.key" -addext subjectAltName=IP:127.0.0.1
		-addext basicConstraints=CA:FALSE)

	[[ $1 != "$2" ]] || signing=()
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/O=$1" \
		-keyout "$SITE/$1.key" -out "$SITE/$1.crt" "${signing[@]}" "${@:3}" 2>/dev/null
	chmod 644 "$SITE/$1.key"
}

# write_settings NAME PORT...: $SITE/NAME.conf
write_settings() {
	local urls=("${@:2}") scheme=${SCHEME:-$(<"$SITE/scheme")}

	{
		echo "[cluster] User=nobody Layout=layout.conf ${SITE_SETTINGS:-}"
		echo "Endpoints=\"${urls[*]/#/$scheme://127.0.0.1:}\""
		[[ $scheme == http ]] || echo CAFile=ca.crt CertFile=node.crt KeyFile=node.key
	} >"$SITE/$1.conf"
}

# start_etcd MEMBER...: 0, 1 or 2, with $MORE_ETCD_OPTIONS.
start_etcd() {
	local member more ports peers=() scheme tls=() url

	read -ra more <<<"${MORE_ETCD_OPTIONS:-}"
	read -ra ports < <(simulator ports)
	scheme=$(<"$SITE/scheme")
	[[ $scheme == http ]] || tls=(--cert-file "$SITE/etcd.crt" --key-file "$SITE/etcd.key"
		--client-cert-auth --trusted-ca-file "$SITE/ca.crt")
	for member in 0 1 2; do
		peers+=("http://127.0.0.1:${ports[member + 3]}")
	done
	for member; do
		url=$scheme://127.0.0.1:${ports[member]}
		start "etcd$member" etcd --name "e$member" --data-dir "$SITE/data$member" "${tls[@]}" \
			--listen-client-urls "$url,http://127.0.0.1:${ports[member + 6]}" \
			--advertise-client-urls "$url" \
			--listen-peer-urls "${peers[member]}" --initial-advertise-peer-urls "${peers[member]}" \
			--logger zap --log-level error "${more[@]}" \
			--initial-cluster "e0=${peers[0]},e1=${peers[1]},e2=${peers[2]}"
	done
}

# start_simulator http|https LAYOUT
start_simulator() {
	export WAIT_DIRECTORY=$SITE
	chmod 755 "$SITE"
	mkdir "$SITE/pids" "$SITE/logs"
	mkfifo "$SITE/never"
	echo "$1" >"$SITE/scheme"
	cat "$2" >"$SITE/layout.conf"
	start simulator env -C "$SITE" "$SOURCE_ROOT/build/tests/host/cluster-simulator" layout.conf
	if [[ $1 == https ]]; then
		make_certificate ca ca
		make_certificate etcd ca
		make_certificate node ca
	fi
	wait_for test -p "$SITE/orders"
}

# start_site http|https LAYOUT: the simulator and etcd.
start_site() {
	local ports

	start_simulator "$@"
	start_etcd 0 1 2
	read -ra ports < <(simulator ports)
	write_settings direct "${ports[@]:0:3}"
	wait_for cluster status
}

# start_member NODE [SETTINGS]: through a link that can be cut, unless $DIRECT is set.
# With SCHEME=http the link can read what it carries.
start_member() {
	local doors

	if [[ ${DIRECT:-} ]]; then
		echo Include direct.conf$'\n''[cluster]' >"$SITE/$1.conf"
	else
		read -ra doors < <(simulator doors "$1" "${SCHEME:-}")
		write_settings "$1" "${doors[@]}"
	fi
	echo "${2-SafeShare=120}" >>"$SITE/$1.conf"
	[[ $1 =~ ${CANDIDATES:-.} ]] || echo Candidate=no >>"$SITE/$1.conf"
	BALLAST_RUN_DIR=$SITE/$1 start "$1" ballast-cluster --config "$SITE/$1.conf" --node "$1"
}

start_members() {
	local node

	for node; do
		start_member "$node"
	done
}

# As the administrator, once a test has made one.
cluster() {
	local config=$SITE/admin.conf

	[[ -e $config ]] || config=$SITE/direct.conf
	ballast cluster "$@" --config "$config"
}

# status_of PATH...: fields of the status.
status_of() {
	cluster status --json | json "$@"
}

# status_has PATH VALUE
status_has() {
	assert_equal "$(status_of "$1")" "$2"
}

all_report() {
	local states

	states=$(status_of '.nodes[].state') && [[ ! $states =~ unknown|silent ]]
}

# caps_are HOSTLIST LEAST [MOST]: in force on the simulated nodes.
caps_are() {
	local least most

	read -r least most _ < <(simulator caps "$1")
	assert_between "$least" "$2" "${3:-$2}" && assert_between "$most" "$2" "${3:-$2}"
}

# want HOSTLIST: of $ALL, only these have important work.
want() {
	simulator demand "$ALL" 0 290
	simulator demand "$1" 9 290
}

# Within the fiftieth by which a grant may stay under its due.
served() {
	wait_for caps_are "$1" 392 400
}

leader_is_not() {
	local leader

	leader=$(status_of .leader) && [[ $leader != null && $leader != "$1" ]]
}

# start_hook NODES CONFIG: Slurm's hook for a job of 26 hours, with made-up Slurm commands. What it
# tells scontrol goes to $SITE/comments.
start_hook() {
	mkdir "$SITE/slurm"
	printf '#!/bin/sh\necho 7 CONFIGURING 1-02:00:00\n' >"$SITE/slurm/squeue"
	printf '#!/bin/sh\necho "$*" >>%s\n' "$SITE/comments" >"$SITE/slurm/scontrol"
	chmod +x "$SITE"/slurm/*
	PATH=$SITE/slurm:$PATH SLURM_JOB_ID=7 SLURM_JOB_NODELIST=$1 \
		start hook "$SOURCE_ROOT/packaging/slurm/wait-for-power" --config "$2"
}

# For a teardown: the caps never added up to more than a budget, and no sanitizer spoke.
check_site() {
	local violations

	simulator churn 0
	read -r _ _ violations < <(simulator counts)
	[[ ${BATS_TEST_COMPLETED:-} ]] || { cluster status; tail -n 5 "$SITE"/logs/[ns]*; } || true
	assert_equal "$violations" 0 || return
	run -1 grep -r 'Sanitizer\|runtime error' "$SITE/logs"
}

# etcd_call USER PATH JSON: prints the answer of member 0. USER is a password file's name in
# $SITE/passwords, such as node-n01, or "nobody".
etcd_call() {
	local ports name=ballast/default/${1/-//} token='' url

	read -ra ports < <(simulator ports)
	url=http://127.0.0.1:${ports[6]}/v3
	[[ $1 != root ]] || name=root
	if [[ $1 != nobody ]]; then
		token=$(curl -sS --noproxy '*' "$url/auth/authenticate" -d @- \
			<<<"{\"name\":\"$name\",\"password\":\"$(<"$SITE/passwords/$1.password")\"}" |
			json .token) || return
	fi
	curl -sS --noproxy '*' -H "Authorization:$token" "$url/$2" -d "$3"
}

# etcd_key KEY: as the gateway writes it.
etcd_key() {
	printf '"%s"' "$(printf '/ballast/default/%s' "$1" | base64 -w 0)"
}

now_ms() {
	echo $((${EPOCHREALTIME/[.,]/} / 1000))
}
