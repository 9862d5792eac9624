# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For host tests of ballast-gpu: three stand-in GPUs, with no device nodes. Load it after helpers.
# shellcheck disable=SC2034 # gpus.bash and the tests use these

load ../system/gpus
load ../gpu/requests

setup() {
	set_up
	GPU_DIRECTORY=$WORK/gpus
	add_gpus 3
}

# start_load INDEX [OPTION]...: the pid is in $!, and the output in load.PID.
start_load() {
	rm -f ready
	background gpu-load --gpus "${GPU_UUIDS[$1]}" --ready ready "${@:2}" &>load
	wait_for test -s ready
	mv load "load.$!"
}

# start_helper ARGUMENT...: one that stays, for `ask`. Its pid is in $HELPER.
start_helper() {
	mkfifo requests replies
	ballast-gpu "$@" <requests >replies 2>helper.log 3>&- &
	HELPER=$! STARTED+=($!)
	exec {TO_HELPER}>requests {FROM_HELPER}<replies
}

# ask [LINE]: a reading by default. The answer is in the file "reply".
ask() {
	local line

	echo "${1:-{\"op\":\"read\"\}}" >&"$TO_HELPER"
	read -rt 30 line <&"$FROM_HELPER" && echo "$line" >reply
}

# read_gpus: by a new helper.
read_gpus() {
	ballast-gpu watch nvidia <<<'{"op":"read"}' >reply
}

# reply_has EXPECTED PATH...: their values, with a space between.
reply_has() {
	local printed

	capture json "${@:2}" <reply && assert_equal "${printed//$'\n'/ }" "$1"
}

# reply_says PATH TEXT
reply_says() {
	assert_contains "$(json "$1" <reply)" "$2"
}
