# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Real container runtimes, with no network and no registry. A file that loads this ends its teardown()
# with clean_up_containers. One that uses Docker or containerd also says "# make: docker".

CONTAINERS=/run/containers-test
ROOTFS=$CONTAINERS/rootfs
IMAGE=localhost/busybox
# shellcheck disable=SC2034 # the guest has neither a network nor AppArmor's tools
DOCKER_RUN=(docker run --network none --security-opt apparmor=unconfined)
PATH=$PATH:/ballast/build/runtimes/docker:/ballast/build/runtimes/kubelet

# $ROOTFS has busybox's commands and `workload`. Mount $WORK there with -v $WORK:$WORK.
make_rootfs() {
	[[ ! -d $ROOTFS ]] || return 0
	mkdir -p $ROOTFS/{bin,dev,etc,proc,sys,tmp,"$WORK"}
	install -t $ROOTFS/bin /run/guest/busybox /run/guest/bin/workload
	for command in sh sleep cat echo true; do
		ln -s busybox $ROOTFS/bin/$command
	done
	: | tee $ROOTFS/etc/{hostname,hosts,resolv.conf,passwd,group} $ROOTFS/run/.containerenv
	ln -s /proc/mounts $ROOTFS/etc/mtab
	tar -C $ROOTFS -cf $CONTAINERS/rootfs.tar .
}

# The guest's root is an overlay already, so the runtimes' own files go on a tmpfs, in their usual places.
mount_tmpfs_on() {
	mkdir -p "$1"
	mount -t tmpfs -o mode=755 runtime "$1"
}

cgroup_driver() {
	if has_systemd; then echo systemd; else echo cgroupfs; fi
}

# For root and for alice. Then: podman run --rootfs $ROOTFS COMMAND...
setup_podman() {
	make_rootfs
	mount_tmpfs_on /var/lib/containers
	mount_tmpfs_on /home/alice
	chown alice: /home/alice
	echo alice:100000:65536 | tee /etc/subuid >/etc/subgid
	printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers/storage"' \
		'graphroot = "/var/lib/containers/storage"' >/etc/containers/storage.conf
	# Compiling the seccomp profile takes seconds under emulation.
	printf '%s\n' '[containers]' 'netns = "host"' 'log_driver = "k8s-file"' 'default_sysctls = []' \
		'default_ulimits = []' 'seccomp_profile = "unconfined"' \
		'[engine]' "cgroup_manager = \"$(cgroup_driver)\"" 'events_logger = "none"' 'runtime = "crun"' \
		>/etc/containers/containers.conf
}

# in_login USER COMMAND...: in a session that PAM opens with logind, so with the user's own service
# manager and bus. That manager stays until the end of the test.
in_login() {
	if [[ ! -f /var/lib/systemd/linger/$1 ]]; then
		systemctl start systemd-logind
		loginctl enable-linger "$1"
	fi
	runuser --login "$1" --command "PATH=${PATH@Q}; exec $(printf '%q ' "${@:2}")"
}

# A dockerd that has $IMAGE and that alice may use.
# Then: "${DOCKER_RUN[@]}" $IMAGE COMMAND...
start_docker() {
	make_rootfs
	mount_tmpfs_on /var/lib/docker
	install -D -t $CONTAINERS/bin /ballast/build/runtimes/docker/docker # the cache may be private
	PATH=$CONTAINERS/bin:$PATH
	echo '{"defaultAction": "SCMP_ACT_ALLOW"}' >$CONTAINERS/seccomp.json
	background dockerd --bridge none --iptables=false --ip-forward=false --storage-driver vfs --group alice \
		--seccomp-profile $CONTAINERS/seccomp.json --exec-opt "native.cgroupdriver=$(cgroup_driver)" \
		&>"$WORK/dockerd.log"
	wait_for -t 90 grep -q 'API listen on' "$WORK/dockerd.log" || fail "$(<"$WORK/dockerd.log")" || return
	docker import $CONTAINERS/rootfs.tar $IMAGE >/dev/null
}

# $IMAGE as `docker save` would write it. Its own command serves as a pod's sandbox.
make_image_archive() {
	local digest

	read -r digest _ < <(sha256sum $CONTAINERS/rootfs.tar)
	printf '{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1d"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' "$digest" >$CONTAINERS/config.json
	printf '[{"Config": "config.json", "RepoTags": ["%s:latest"], "Layers": ["rootfs.tar"]}]' $IMAGE \
		>$CONTAINERS/manifest.json
	tar -C $CONTAINERS -cf $CONTAINERS/image.tar manifest.json config.json rootfs.tar
}

# With $IMAGE in the namespace k8s.io.
start_containerd() {
	local cri='plugins."io.containerd.grpc.v1.cri"' by_systemd=false

	! has_systemd || by_systemd=true
	make_rootfs
	make_image_archive
	mount_tmpfs_on /var/lib/containerd
	printf '%s\n' 'version = 2' "[$cri]" "sandbox_image = \"$IMAGE:latest\"" 'disable_apparmor = true' \
		"[$cri.containerd]" 'snapshotter = "native"' \
		"[$cri.containerd.runtimes.runc]" 'runtime_type = "io.containerd.runc.v2"' \
		"[$cri.containerd.runtimes.runc.options]" "SystemdCgroup = $by_systemd" >$CONTAINERS/containerd.toml
	background containerd --config $CONTAINERS/containerd.toml &>"$WORK/containerd.log"
	wait_for -t 90 grep -q 'successfully booted' "$WORK/containerd.log" || fail "$(<"$WORK/containerd.log")" || return
	ctr --namespace k8s.io images import --snapshotter native $CONTAINERS/image.tar >/dev/null
}

# With no API server. It runs the pods that add_pod describes.
start_kubelet() {
	start_containerd
	mount_tmpfs_on /var/lib/kubelet
	mount_tmpfs_on /var/log/pods
	mkdir -p "$WORK/pods"
	printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' "cgroupDriver: $(cgroup_driver)" \
		"staticPodPath: $WORK/pods" 'containerRuntimeEndpoint: unix:///run/containerd/containerd.sock' \
		'enableServer: false' 'healthzPort: 0' 'authentication: {webhook: {enabled: false}}' \
		'authorization: {mode: AlwaysAllow}' 'failSwapOn: false' 'makeIPTablesUtilChains: false' \
		'localStorageCapacityIsolation: false' 'resolvConf: ""' 'evictionHard: {memory.available: 1Mi}' \
		>$CONTAINERS/kubelet.yaml
	background kubelet --config $CONTAINERS/kubelet.yaml &>"$WORK/kubelet.log"
}

# add_pod NAME RESOURCES ACTION VALUE...: a workload in the namespace lab. RESOURCES is YAML, such as {}.
# The kubelet calls it NAME-node1, and removes it with its file, $WORK/pods/NAME.yaml.
add_pod() {
	local arguments

	printf -v arguments ', "%s"' "${@:3}"
	cat >"$WORK/pod" <<-END
		{apiVersion: v1, kind: Pod, metadata: {name: $1, namespace: lab}, spec: {hostNetwork: true,
		 terminationGracePeriodSeconds: 1, volumes: [{name: work, hostPath: {path: $WORK}}],
		 containers: [{name: main, image: $IMAGE, imagePullPolicy: Never, resources: $2,
		 command: [workload $arguments], volumeMounts: [{name: work, mountPath: $WORK}]}]}}
	END
	sed -i '1i ---' "$WORK/pod"
	mv "$WORK/pod" "$WORK/pods/$1.yaml"
}

clean_up_containers() {
	local status=0

	if has_systemd; then
		rm -f /var/lib/systemd/linger/*
		systemctl kill --signal KILL user.slice 2>/dev/null || true
		systemctl stop user.slice systemd-logind
	fi
	clean_up || status=1
	! has_systemd || systemctl stop machine.slice kubepods.slice 2>/dev/null || true
	rm -rf /run/{containers,libpod,crun,docker,docker.pid,docker.sock,containerd} /dev/shm/libpod*
	! has_systemd || reset_user_slices
	return "$status"
}

# has_quota CGROUP LEAST MOST, in hundredths of a CPU, as the kernel has it.
has_quota() {
	local quota period

	read -r quota period <<<"$(kernel_values "$1" cpu.max)"
	[[ $quota != max ]] || fail "$1 has no quota" || return
	assert_between $((100 * quota / period)) "$2" "$3"
}

# The guest's meter is the same busy or not, so the cap goes by a model.
# Under a cap of 50 W, each busy job then gets the least quota: 0.3 CPUs.
start_agent_with_meter() {
	echo 'Entity=any Type=Node IdleWatts=100 MaxWatts=300 DownWatts=0 PowerSaveWatts=0' >"$WORK/layout"
	start_agent SampleInterval=200ms PowerMeter=model "PowerLayout=$WORK/layout" PowerFloorCpus=0.3 "$@"
}
