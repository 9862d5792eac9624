/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One reading of a GPU, whoever made it, as ballast-gpu reports it.
 * See docs/internals/gpu-drivers.md. */

#include "base/field.h"

#define GPU_HELPER "ballast-gpu"
#define GPUS_LIMIT 64
#define GPU_PROCESSES_LIMIT 256 /* on one GPU */
#define GPU_DEVICES_LIMIT 4
#define GPU_UUID_LIMIT_BYTES 96
#define GPU_REPORT_LIMIT_BYTES (2 * MIB)
#define NVIDIA_MAJOR 195

enum gpu_vendor {
	VENDOR_NVIDIA,
	VENDOR_AMD,
	VENDOR_INTEL,
	VENDOR_COUNT,
};

#define ALL_VENDORS ((1U << VENDOR_COUNT) - 1)

extern const char *const gpu_vendor_names[]; /* ends with NULL */

struct gpu_process {
	uint64_t pid;
	uint64_t memory_bytes; /* NO_VALUE: unknown */
	double utilization; /* from 0 to 1, since the last reading; NAN: unknown */
	bool graphics_only; /* it is known to draw, and not to compute */
};

struct gpu_device {
	uint32_t major, minor;
};

/* What is unknown is NULL, NO_VALUE or NAN. */
struct gpu_reading {
	char *uuid; /* letters, digits and "-_.:" only; NULL if a lost GPU cannot even say that */
	char *name, *pci;
	enum gpu_vendor vendor;
	uint64_t index; /* nvidia-smi's; other vendors' GPUs follow, in PCI order */
	char *selector; /* names it in its vendor's variable, such as CUDA_VISIBLE_DEVICES */
	char *cpus; /* the list of those near it */
	struct gpu_device devices[GPU_DEVICES_LIMIT]; /* character devices that are its alone */
	size_t device_count;

	bool lost; /* it does not answer, or refuses us */
	bool mig;
	char *note; /* why it is lost, or what cannot be measured */

	uint64_t memory_total_bytes, memory_bytes;
	double utilization, watts;
	uint64_t energy_mj; /* a counter, which starts again when the driver does */
	uint64_t limit_mw, least_limit_mw,
		most_limit_mw; /* the power limit that is set; its range */

	bool processes_known;
	struct gpu_process *processes; /* each pid once */
	size_t process_count;
};

/* With everything unknown. */
struct gpu_reading gpu_reading_new(enum gpu_vendor vendor);
void gpu_reading_clear(struct gpu_reading *reading);

/* Makes unknown all that changes from one reading to the next. */
void gpu_reading_forget_figures(struct gpu_reading *reading);

/* Copies all that a brief reading leaves out. */
void gpu_reading_copy_facts(struct gpu_reading *to, const struct gpu_reading *from);

json_t *gpu_reading_to_json(const struct gpu_reading *reading);

/* What a helper's last reply said of each GPU, in its order. */
struct gpu_facts_sent {
	struct gpu_reading list[GPUS_LIMIT];
	size_t count;
};

/* Briefly, if its facts are those last sent: writing and parsing them is a third of the cost. */
void gpu_reply_add(json_t *gpus, const struct gpu_reading *reading, struct gpu_facts_sent *sent);

/* After a reply, with its number of GPUs. With 0, the next reply is whole. */
void gpu_facts_sent_trim(struct gpu_facts_sent *sent, size_t count);

/* A figure that cannot be true becomes unknown. The caller clears *ret in any case. */
int gpu_reading_from_json(const json_t *object, struct gpu_reading *ret, struct error *error);

/* The vendors with signs of a GPU that is not integrated, as bits. It opens no device or library.
 */
unsigned gpu_vendors_present(void);

/* "nvidia,amd", in any letter case, or "none". */
int gpu_vendors_parse(const char *text, unsigned *ret, struct error *error);
char *gpu_vendors_format(unsigned vendors);
