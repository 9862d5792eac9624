# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Our declarations against CUDA 13's headers. Debian's are too old for the checkpoint calls.

load ../host/helpers
load ../gpu/declarations

@test "our declarations of CUDA's checkpoint calls and of NVML are those of CUDA 13" {
	local include

	include=$("$ROOT/tests/gpu/fetch" conda)/include
	compare_declarations CUDA "$include"
	compare_declarations NVML "$include"
	is_noticed cuda_lock_options CUDA "$include" cuda_api.h 's/reserved\[7\]/reserved[6]/'
	is_noticed cuCheckpointProcessGetState CUDA "$include" cuda_api.h 's/GetState, (int/GetState, (long/'
}
