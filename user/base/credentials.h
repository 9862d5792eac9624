/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who a submitted job runs as. The agent takes all of it from the kernel, never from a request. */

#include "base/host.h"
#include "base/json.h"

struct credentials {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	char *account; /* its name at the time; NULL: it had none that was known */
	struct inheritance inherited;
};

json_t *credentials_to_json(const struct credentials *credentials);

/* -EBADMSG unless it is whole. Clear *ret in any case. */
int credentials_from_json(const json_t *object, struct credentials *ret);
void credentials_clear(struct credentials *credentials);
