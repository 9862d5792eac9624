# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Lines for `ballast-gpu control`.

# limits_request [UUID MILLIWATTS]...
limits_request() {
	local limits

	printf -v limits '"%s":%s,' "$@"
	echo "{\"op\":\"set_limits\",\"limits_mw\":{${limits%,}}}"
}

# step_request OP PID:INDEX:MIB[:START_TICKS]...: each process has that much on the GPU of that index.
step_request() {
	local process pid index mib ticks stat list=''

	for process in "${@:2}"; do
		IFS=: read -r pid index mib ticks <<<"$process"
		[[ $ticks ]] || { read -ra stat <"/proc/$pid/stat" && ticks=${stat[21]}; }
		list+="{\"pid\":$pid,\"start_ticks\":$ticks,\"memory_bytes\":{\"${GPU_UUIDS[index]}\":$((mib << 20))}},"
	done
	echo "{\"op\":\"$1\",\"lock_timeout_ms\":${LOCK_TIMEOUT_MS:-10000},\"processes\":[${list%,}]}"
}
