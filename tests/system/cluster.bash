# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A cluster of one real node in the guest, n1, whose ballast-cluster runs as bob. The guest's meter
# gives 72, 92, 120 or 160 W with both CPUs at 1.2, 1.8, 2.4 or 3 GHz.

ETCD=http://127.0.0.1:23790
MEMBER=(SampleInterval=150ms '[cluster] SafeShare=80 User=bob' "Endpoints=$ETCD Layout=$WORK/layout")

cluster() {
	ballast cluster "$@" --config "$AGENT_CONFIG"
}

cluster_has() {
	assert_equal "$(cluster status --json | json "$1")" "$2"
}

# start_cluster: etcd, the agent and ballast-cluster, whose pid is $CLUSTER_PID.
start_cluster() {
	echo 'Entity=n1 Type=Node IdleWatts=72 MaxWatts=160 DownWatts=0 PowerSaveWatts=0' >"$WORK/layout"
	background etcd --data-dir "$WORK/etcd" --listen-client-urls "$ETCD" --advertise-client-urls "$ETCD" \
		--listen-peer-urls http://127.0.0.1:23800 &>"$WORK/etcd.log"
	start_agent "${MEMBER[@]}"
	background ballast-cluster --config "$AGENT_CONFIG" --node n1 &>>"$AGENT_LOG"
	# shellcheck disable=SC2034 # the tests read it
	CLUSTER_PID=$!
	wait_for -t 60 agent_logged "leading, in term"
}
