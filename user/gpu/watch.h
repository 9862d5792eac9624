/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers `read`: every GPU of some vendors, with what keeps a vendor from being read. */

#include "gpu/backend.h"

struct watch {
	unsigned vendors;
	unsigned optional_vendors; /* of which it is no trouble that there is no library */
	struct watched {
		bool is_open;
		uint64_t tried_ns; /* 0: never */
		uint64_t count; /* of its GPUs, when it last answered */
		int result;
		struct error error;
	} backends[BACKEND_COUNT];
	struct gpu_facts_sent sent;
};

json_t *watch_read(struct watch *watch, bool may_be_brief);
void watch_end(struct watch *watch);
