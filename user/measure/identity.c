// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/identity.h"

#include "base/host.h"

void identity_look_up(struct user_identity *identity)
{
	identity->name = host.accounts->user_name(identity->uid);
	if (identity->name)
		identity->group_count =
			host.accounts->user_groups(identity->uid, &identity->groups);
}

void identity_clear(struct user_identity *identity)
{
	for (size_t i = 0; i < identity->group_count; i++)
		free(identity->groups[i]);
	free(identity->groups);
	free(identity->name);
	*identity = (struct user_identity){ .uid = identity->uid };
}
