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

# make_certificate NAME AUTHORITY, where an authority is its own.
make_certificate() {
	local signing=(-CA "$SITE/$2.crt" -CAkey "$SITE/$2.key" -addext subjectAltName=IP:127.0.0.1
		-addext basicConstraints=CA:FALSE)

	[[ $1 != "$2" ]] || signing=()
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/O=$1" \
		-keyout "$SITE/$1.key" -out "$SITE/$1.crt" "${signing[@]}" 2>/dev/null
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

# start_etcd MEMBER...: 0, 1 or 2
start_etcd() {
	local member ports peers=() scheme tls=() url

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
			--logger zap --log-level error \
			--initial-cluster "e0=${peers[0]},e1=${peers[1]},e2=${peers[2]}"
	done
}

# start_site http|https LAYOUT: the simulator and etcd.
start_site() {
	local ports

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

cluster() {
	ballast cluster "$@" --config "$SITE/direct.conf"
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

now_ms() {
	echo $((${EPOCHREALTIME/[.,]/} / 1000))
}
