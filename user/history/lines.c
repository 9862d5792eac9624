// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/lines.h"

void sample_line_print(FILE *out, uint64_t id, const struct sample *sample)
{
	fprintf(out, SAMPLE_LINE "%" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64, id, sample->at_ms,
		sample->cpu_ns, sample->energy_mj);
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		fprintf(out, " %" PRId64, sample->bytes[level]);
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		fprintf(out, " %" PRId64, sample->peak_bytes[level]);
	fprintf(out, " %" PRId64 " %" PRId64 "\n", sample->uncharged_ms, sample->uncharged_cpu_ns);
}

uint64_t sample_line_parse(char *text, struct sample *ret)
{
	uint64_t id = strtoull(text, &text, 10);

	ret->at_ms = strtoll(text, &text, 10);
	ret->cpu_ns = strtoll(text, &text, 10);
	ret->energy_mj = strtoll(text, &text, 10);
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		ret->bytes[level] = strtoll(text, &text, 10);
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		ret->peak_bytes[level] = strtoll(text, &text, 10);
	ret->uncharged_ms = strtoll(text, &text, 10);
	ret->uncharged_cpu_ns = strtoll(text, &text, 10);
	return id;
}

void gpu_line_print(FILE *out, uint64_t id, const struct gpu_sample *sample)
{
	fprintf(out, GPU_LINE "%" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", id,
		sample->busy_ms, sample->measured_ms, sample->memory_bytes);
}

uint64_t gpu_line_parse(char *text, struct gpu_sample *ret)
{
	uint64_t id = strtoull(text, &text, 10);

	ret->busy_ms = strtoll(text, &text, 10);
	ret->measured_ms = strtoll(text, &text, 10);
	ret->memory_bytes = strtoll(text, &text, 10);
	return id;
}
