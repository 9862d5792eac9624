// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/gpu_reader.h"

#include "agent/core/helper_call.h"
#include "apply/gpu_control.h"

#define READ_TIMEOUT_NS (5 * NS_PER_SEC)
#define FIRST_READING_PATIENCE_NS (3 * NS_PER_SEC)
/* At boot, the driver may be loaded after the agent has started. */
#define SEARCH_INTERVAL_NS (60 * NS_PER_SEC)
#define EARLY_SEARCH_NS (300 * NS_PER_SEC)
#define EARLY_SEARCH_INTERVAL_NS (5 * NS_PER_SEC)

struct gpu_reader {
	struct helper_caller *caller; /* NULL while the node has no GPU */
	uint64_t next_search_ns, first_due_ns;
	bool has_answered; /* so the driver is initialised, which can take long */
	bool ends_interval; /* the reading that is under way */
	bool wants_interval, wants_extra; /* after it */
};

static void ask(struct agent *agent)
{
	struct gpu_reader *reader = agent->gpu_reader;

	if (helper_caller_is_busy(reader->caller) ||
	    !(reader->wants_interval || reader->wants_extra))
		return;
	reader->ends_interval = reader->wants_interval;
	reader->wants_interval = reader->wants_extra = false;
	helper_call(reader->caller,
		    json_pack("{s:s, s:b}", "op", "read", "brief", reader->has_answered),
		    reader->has_answered ? READ_TIMEOUT_NS : 3 * GPU_CALL_TIMEOUT_NS);
}

static void on_answer(struct agent *agent, const json_t *reply, const char *failure)
{
	struct gpu_reader *reader = agent->gpu_reader;
	struct gpu_table *table = &agent->node->gpus;
	const char *trouble = reply ? json_get_text(reply, "trouble") : failure;

	/* While the helper pauses, the reason why it ended stands. */
	if (reply || reader->has_answered || !table->trouble)
		REPLACE_PTR(table->trouble, trouble ? xstrdup(trouble) : NULL);
	reader->has_answered = reply && !json_get_bool(reply, "exiting");
	reader->first_due_ns = 0;
	table->reports++;
	table->ends_interval = reader->ends_interval;
	snapshot(agent);
	if (gpu_table_update(agent->node, json_object_get(reply, "gpus")))
		gpu_table_save(agent->node, false);
	agent->notify->gpus_read(agent);
	if (reader->caller)
		ask(agent);
}

static void search(struct agent *agent)
{
	unsigned wanted = agent->settings->gpus.vendors;
	unsigned vendors = wanted == VENDORS_AUTO ? gpu_vendors_present() : wanted;
	struct gpu_reader *reader = agent->gpu_reader;
	struct gpu_table *table = &agent->node->gpus;
	uint64_t now = monotonic_ns();

	reader->next_search_ns =
		now + (now < EARLY_SEARCH_NS ? EARLY_SEARCH_INTERVAL_NS : SEARCH_INTERVAL_NS);
	/* A driver that has gone leaves GPUs that are lost, and not a node that never had any. */
	for_each_gpu(gpu, agent->node)
		vendors |= wanted == VENDORS_AUTO ? 1U << gpu->reading.vendor : 0;
	if (vendors && !reader->caller) {
		reader->caller = helper_caller_new(agent, "GPUs", on_answer);
		reader->first_due_ns = now + FIRST_READING_PATIENCE_NS;
	}
	table->vendors = vendors;
}

static void run_helper(struct agent *agent)
{
	unsigned vendors = agent->node->gpus.vendors;
	AUTO_FREE char *names = gpu_vendors_format(vendors);
	const char *const command[] = { GPU_HELPER, "watch", names, NULL };

	if (agent->gpu_reader->caller)
		helper_caller_run(agent->gpu_reader->caller, vendors ? command : NULL);
}

void sample_gpus_reload(struct agent *agent)
{
	struct gpu_reader *reader = agent->gpu_reader;
	struct gpu_table *table = &agent->node->gpus;
	unsigned before = table->vendors;

	search(agent);
	run_helper(agent);
	reader->has_answered &= table->vendors == before;
	if (!table->vendors && table->count > 0) {
		gpu_table_update(agent->node, NULL);
		gpu_table_save(agent->node, false);
	}
	if (reader->first_due_ns)
		sample_gpus(agent);
}

bool sample_gpus(struct agent *agent)
{
	struct gpu_reader *reader = agent->gpu_reader;
	unsigned before = agent->node->gpus.vendors;

	if (monotonic_ns() >= reader->next_search_ns)
		search(agent);
	if (agent->node->gpus.vendors != before) {
		reader->has_answered = false;
		run_helper(agent);
	}
	if (!agent->node->gpus.vendors)
		return false;
	/* One that is still under way ends this interval as well. */
	reader->wants_interval = !helper_caller_is_busy(reader->caller) || !reader->ends_interval;
	ask(agent);
	return true;
}

uint64_t sample_gpus_soon(struct agent *agent)
{
	struct gpu_reader *reader = agent->gpu_reader;
	uint64_t reports = agent->node->gpus.reports;

	if (!agent->node->gpus.vendors)
		return reports;
	reports += 1 + helper_caller_is_busy(reader->caller);
	reader->wants_extra = true;
	ask(agent);
	return reports;
}

uint64_t sample_gpus_first_due_ns(const struct agent *agent)
{
	uint64_t due_ns = agent->gpu_reader->first_due_ns;

	return monotonic_ns() < due_ns ? due_ns : 0;
}

void sample_gpus_open(struct agent *agent)
{
	agent->gpu_reader = xcalloc(1, sizeof(*agent->gpu_reader));
	gpu_table_load(agent->node);
	search(agent);
}

void sample_gpus_close(struct agent *agent)
{
	AUTO_FREE struct gpu_reader *reader = TAKE_PTR(agent->gpu_reader);

	if (!reader)
		return;
	helper_caller_free(reader->caller);
	gpu_table_free(&agent->node->gpus);
}
