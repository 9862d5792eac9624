/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* NVIDIA's management library, opened at run time. */

#include "base/error.h"
#include "gpu/nvml_api.h"

struct nvml {
#define X(name, parameters) unsigned(*name) parameters;
	NVML_CALLS(X)
#undef X
};

extern struct nvml nvml;

/* For a call that an older driver lacks. */
#define NVML_TRY(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_FUNCTION_NOT_FOUND)

/* -ENOENT: there is no library. -ESTALE: it would not start. */
int nvml_open(struct error *error);
void nvml_close(void);

const char *nvml_describe(unsigned code);

/* Whether the code speaks of the whole driver, and not of one GPU. */
bool nvml_is_driver_error(unsigned code);

/* Gives the cause and the remedy, and returns -ESTALE. */
int nvml_driver_error(unsigned code, struct error *error);
