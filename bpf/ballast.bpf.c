// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* All that measures is one object. docs/internals/measurement.md explains how. */

#include "file_calls.h"
#include "hooks.h"
#include "requests.h"
#include "survey.h"
#include "sweep.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
