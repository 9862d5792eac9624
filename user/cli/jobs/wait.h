/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"

/*
 * Waits until all those jobs are over, and says why each that did not complete did not. The list
 * ends with NULL. Returns the exit status of the first such job, or EXIT_RUN_FAILED if it cannot
 * wait. ret_last_record may be NULL; it gets NULL after such a failure.
 */
int wait_for_jobs(char *const *references, json_t **ret_last_record);
