/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A quota and a freeze in a cgroup whose owner writes the same files. What that writes stands. */

#include "apply/journal.h"

/* Sets the lower of this and the owner's quota. NO_VALUE gives the owner's back. */
int shared_quota_set(struct journal *journal, const char *cgroup, uint64_t quota_us,
		     struct error *error);

/* Whether ours has been overwritten. What is there now is then the owner's. */
bool shared_quota_check(struct journal *journal, const char *cgroup);
bool shared_quota_is_possible(const char *cgroup);

/* A cgroup that its owner has frozen is neither frozen nor thawed by this. */
int shared_freeze_set(struct journal *journal, const char *cgroup, bool freeze,
		      struct error *error);
bool shared_freeze_was_undone(const struct journal *journal, const char *cgroup);
bool shared_freeze_is_possible(const char *cgroup);

/* For a cgroup that is gone, whose name may be another's by now. */
void shared_forget(struct journal *journal, const char *cgroup);
