// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/nvml.h"

#include <dlfcn.h>

struct nvml nvml;

static void *library;
static const char *(*error_string)(unsigned code);
static bool started;

const char *nvml_describe(unsigned code)
{
	return (error_string ? error_string(code) : NULL) ?: "an unknown error";
}

bool nvml_is_driver_error(unsigned code)
{
	return code == NVML_UNINITIALIZED || code == NVML_DRIVER_NOT_LOADED ||
		code == NVML_LIB_RM_VERSION_MISMATCH;
}

static const char *remedy_for(unsigned code)
{
	switch (code) {
	case NVML_LIB_RM_VERSION_MISMATCH:
		return "the library and the kernel module are of different versions, as after an "
		       "upgrade; reload the module, or reboot";
	case NVML_DRIVER_NOT_LOADED:
	case NVML_UNINITIALIZED:
		return "the driver is not loaded, or was loaded again; if this lasts, start "
		       "nvidia-persistenced, which loads it and makes /dev/nvidia*";
	case NVML_OPERATING_SYSTEM:
	case NVML_NO_PERMISSION:
		return "allow this process /dev/nvidiactl, which its mode or a cgroup forbids";
	default:
		return "see whether nvidia-smi works, and what dmesg says of NVRM";
	}
}

int nvml_driver_error(unsigned code, struct error *error)
{
	return error_set(error, -ESTALE, "NVIDIA's driver says \"%s\": %s", nvml_describe(code),
			 remedy_for(code));
}

int nvml_open(struct error *error)
{
	const char *missing = NULL;
	unsigned code;

	library = dlopen(NVML_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return error_set(error, -ENOENT,
				 "cannot load NVIDIA's library (%s); install the one that "
				 "nvidia-smi uses",
				 dlerror());
	error_string = dlsym(library, "nvmlErrorString");
#define X(name, parameters) nvml.name = dlsym(library, #name);
	NVML_CALLS(X)
#undef X
#define X(name, parameters) missing = nvml.name ? missing : #name;
	NVML_NEEDED_CALLS(X)
#undef X
	if (missing)
		return error_set(error, -ESTALE, NVML_LIBRARY " lacks %s; install a newer driver",
				 missing);
	code = nvml.nvmlInit_v2();
	started = code == NVML_OK;
	return started ? 0 : nvml_driver_error(code, error);
}

void nvml_close(void)
{
	if (started)
		nvml.nvmlShutdown();
	if (library)
		dlclose(TAKE_PTR(library));
	started = false;
	error_string = NULL;
	nvml = (struct nvml){};
}
