// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/admission.h"

/* The job, and the frequencies that it may use on the selected nodes. */
struct question {
	const struct power_model *model;
	const struct power_request *request;
	struct frequency_range *ranges; /* by node */
	uint64_t *candidates_khz; /* fastest first */
	size_t candidate_count;
};

int power_strategy_parse(const char *text, enum power_strategy *ret, struct error *error)
{
	if (strcasecmp(text, "fair") == 0)
		*ret = STRATEGY_FAIR;
	else if (strcasecmp(text, "greedy") == 0)
		*ret = STRATEGY_GREEDY;
	else
		return error_set(error, -EINVAL, "\"%.64s\" is neither fair nor greedy", text);
	return 0;
}

static void question_free(struct question *question)
{
	free(question->ranges);
	free(question->candidates_khz);
}

static void add_candidate(struct question *question, uint64_t khz)
{
	size_t place = 0;

	while (place < question->candidate_count && question->candidates_khz[place] > khz)
		place++;
	if (place < question->candidate_count && question->candidates_khz[place] == khz)
		return;
	ARRAY_APPEND(question->candidates_khz, question->candidate_count, 0);
	memmove(&question->candidates_khz[place + 1], &question->candidates_khz[place],
		(question->candidate_count - 1 - place) * sizeof(uint64_t));
	question->candidates_khz[place] = khz;
}

static int consider_node(struct question *question, size_t index, struct error *error)
{
	const struct power_node *node = &question->model->nodes[index];
	const struct power_request *request = question->request;
	struct frequency_range *range = &question->ranges[index];
	int r;

	if (node->state == NODE_DOWN)
		return error_set(error, -EINVAL, "it is down, so it cannot take a job");
	if (node->cores > 0 && request->cpus > (double)node->cores)
		return error_set(error, -EINVAL, "it has %" PRIu64 " cores, and the job wants %g",
				 node->cores, request->cpus);
	if (!request->frequency || node->step_count == 0)
		return 0;
	r = frequency_request_resolve(request->frequency, node->step_khz, node->step_count, range,
				      error);
	if (r < 0)
		return r;
	for (size_t step = range->slowest; step <= range->fastest; step++)
		add_candidate(question, node->step_khz[step]);
	return 0;
}

/* Where tables differ, each node rounds the frequency up to its own, inside the job's range. */
static size_t step_on(const struct question *question, size_t index, uint64_t khz)
{
	const struct power_node *node = &question->model->nodes[index];
	const struct frequency_range *range = &question->ranges[index];
	size_t step = khz == NO_VALUE ? ANY_STEP : power_node_step(node, khz);

	if (step == ANY_STEP || !node->selected)
		return step;
	return CLAMP(step, range->slowest, range->fastest);
}

static int64_t projected(const struct question *question, uint64_t khz)
{
	const struct power_model *model = question->model;
	int64_t sum = 0;

	for (size_t i = 0; i < model->node_count; i++) {
		const struct power_node *node = &model->nodes[i];

		sum += node->selected ? power_node_projected(model, node, question->request->cpus,
							     step_on(question, i, khz)) :
					power_node_current(model, node);
	}
	return sum;
}

static int64_t with_idle_nodes_loaded(const struct question *question, uint64_t khz)
{
	const struct power_model *model = question->model;
	int64_t sum = 0;

	for (size_t i = 0; i < model->node_count; i++) {
		const struct power_node *node = &model->nodes[i];

		sum += node->state == NODE_IDLE ?
			power_node_projected(model, node, 0, step_on(question, i, khz)) :
			power_node_current(model, node);
	}
	return sum;
}

static struct power_admission decide(const struct question *question, int64_t job_cap_mw)
{
	const uint64_t *khz = question->candidates_khz;
	size_t slowest = question->candidate_count - 1, uniform = 0, chosen;
	int64_t projected_mw;

	while (uniform < slowest && with_idle_nodes_loaded(question, khz[uniform]) > job_cap_mw)
		uniform++;
	chosen = question->request->strategy == STRATEGY_FAIR ? uniform : 0;
	while ((projected_mw = projected(question, khz[chosen])) > job_cap_mw && chosen < slowest)
		chosen++;
	return (struct power_admission){
		.admit = projected_mw <= job_cap_mw,
		.projected_mw = projected_mw,
		.khz = khz[chosen],
		.uniform_khz = khz[uniform],
	};
}

int power_admit(const struct power_model *model, const struct power_request *request,
		struct power_admission *ret, size_t *ret_node, struct error *error)
{
	CLEANUP(question_free)
	struct question question = {
		.model = model,
		.request = request,
		.ranges = xcalloc(model->node_count, sizeof(struct frequency_range)),
	};

	for (size_t i = 0; i < model->node_count; i++) {
		int r = model->nodes[i].selected ? consider_node(&question, i, error) : 0;

		if (r < 0) {
			*ret_node = i;
			return r;
		}
	}
	if (question.candidate_count == 0)
		add_candidate(&question, NO_VALUE);
	*ret = decide(&question,
		      request->cap_mw == 0 ? INT64_MAX : request->cap_mw - request->reserved_mw);
	if (!ret->admit)
		ret->reason = decide(&question, request->cap_mw).admit ? "power_reserved" :
									 "power_not_available";
	return 0;
}
