/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The pinned maps for bytes and waiting. They can start afresh with no loss to those of maps.h. Any
 * change to their keys, values or meaning needs a new IO_MAPS_VERSION.
 */

#include <linux/types.h>

#define IO_MAPS_VERSION 1 /* the one value in `io_version` */

enum io_direction {
	IO_READ,
	IO_WRITE,
	IO_DIRECTIONS,
};

enum waited_for {
	WAITED_CPU,
	WAITED_MEMORY,
	WAITED_IO,
	WAITED_KINDS,
};

/* `job_io`: by group_key, beside each entry of `jobs`. */
struct io_record {
	__s64 bytes[IO_DIRECTIONS];
	__u32 held_at; /* its cgroup's index in `held_cgroups`, plus one; 0: it is not there */
	__u32 incomplete;
};

/* `task_io`: by the task's address, for those in groups that have read or written. */
struct task_io {
	__s64 counted[IO_DIRECTIONS]; /* how much of the kernel's count is dealt with */
};

/* `file_calls`: by the task's address, while it reads or writes on a probed file system. */
struct file_call {
	__u64 mark; /* tells it from the task's next call */
	__s64 expected_bytes;
	__s64 kernel_bytes; /* the kernel's count for the task, when the call began */
	enum io_direction direction;
	__u32 unused;
};

/* A group's figures, for the agent. Not pinned. */
struct io_sample {
	struct io_record record;
	__u64 wait_ns[WAITED_KINDS];
	__u32 has_bytes, has_waits;
};
