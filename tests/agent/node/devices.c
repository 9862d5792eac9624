// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The device program, as bpf/gpus.bpf.c has it, and the devices controller of cgroup v1. */
#include "agent/node/devices.h"

#include "agent/node/parts.h"

#define SIM_RULES_LIMIT 256

struct device_filter {
	struct gpu_rule rules[SIM_RULES_LIMIT];
	size_t count, capacity;
};

static struct device_filter *attached;
static unsigned programs_loaded, rules_written;

static struct gpu_rule *find_rule(struct device_filter *filter, uint64_t kind, uint64_t subject)
{
	for (size_t i = 0; i < filter->count; i++)
		if (filter->rules[i].key.kind == kind && filter->rules[i].key.subject == subject)
			return &filter->rules[i];
	return NULL;
}

static int install(const struct gpu_rules *rules, size_t capacity, bool is_hybrid,
		   struct device_filter **ret, struct error *error)
{
	int r = sim_effect(DEVICE_FILTER_PIN);

	if (r < 0)
		return error_errno(error, r, "cannot pin " DEVICE_FILTER_PIN);
	*ret = sim_new(struct device_filter);
	(*ret)->capacity = MIN(capacity, SIM_RULES_LIMIT);
	for (size_t i = 0; i < rules->count; i++)
		(*ret)->rules[(*ret)->count++] = rules->list[i];
	if (r == 0) {
		sim_trace("bpf", "attaches the device program with %zu rules", rules->count);
		attached = *ret;
		programs_loaded++;
	}
	return 0;
}

static void close_filter(struct device_filter *filter)
{
}

static int set_rule(struct device_filter *filter, const struct gpu_rule *rule)
{
	struct gpu_rule *old = find_rule(filter, rule->key.kind, rule->key.subject);
	int r = !old && filter->count == filter->capacity ? -E2BIG : sim_effect(DEVICE_FILTER_PIN);

	if (r == 0)
		*(old ?: &filter->rules[filter->count++]) = *rule;
	rules_written += r == 0;
	return MIN(r, 0);
}

static int remove_rule(struct device_filter *filter, const struct gpu_rule *rule)
{
	struct gpu_rule *old = find_rule(filter, rule->key.kind, rule->key.subject);
	int r = old ? sim_effect(DEVICE_FILTER_PIN) : -ENOENT;

	if (r == 0)
		*old = filter->rules[--filter->count];
	rules_written += r == 0;
	return MIN(r, 0);
}

static bool is_intact(const struct device_filter *filter, const struct gpu_rules *rules)
{
	if (filter != attached)
		return false;
	for (size_t i = 0; rules && i < rules->count; i++) {
		const struct gpu_rule *found =
			find_rule(attached, rules->list[i].key.kind, rules->list[i].key.subject);

		if (!found || found->value != rules->list[i].value)
			return false;
	}
	return !rules || rules->count == filter->count;
}

static int lift(struct error *error)
{
	int r = attached ? sim_effect(DEVICE_FILTER_PIN) : EFFECT_IGNORED;

	if (r < 0)
		return error_errno(error, r, "cannot remove " DEVICE_FILTER_PIN);
	if (r == 0) {
		sim_trace("bpf", "detaches the device program");
		attached = NULL;
	}
	return 0;
}

const struct host_device_filter sim_device_filter = {
	.install = install,
	.close = close_filter,
	.set = set_rule,
	.remove = remove_rule,
	.is_intact = is_intact,
	.lift = lift,
};

static bool is_exempt(uint64_t uid, uint64_t least_uid)
{
	return uid < least_uid || find_rule(attached, RULE_EXEMPT, uid);
}

static bool program_allows(const struct sim_process *process, uint32_t major, uint32_t minor)
{
	const struct gpu_rule *gpu =
		find_rule(attached, RULE_DEVICE, gpu_device_number(major, minor));
	const struct gpu_rule *users = find_rule(attached, RULE_USERS, 0), *job;
	AUTO_FREE char *path = sim_path(process->cgroups[MEMORY]->directory);
	const char *owner = skip_prefix(path, CGROUPS "/user.slice/user-");

	if (!gpu && !is_nvidia_gpu(major, minor))
		return true;
	for_each_ancestor(each, process->cgroups[MEMORY])
		if ((job = find_rule(attached, RULE_JOB, each->directory->inode)))
			return job->value == EVERY_GPU || (gpu && job->value & gpu->value);
	return !users || !owner || is_exempt(process->uid, users->value) ||
		is_exempt(strtoull(owner, NULL, 10), users->value);
}

/* The devices controller, for cgroups that allow all but some. */

static void deny(struct sim_cgroup *cgroup, uint32_t minor)
{
	cgroup->denials.of[minor] = true;
	for (const struct sim_file *child = cgroup->directory->children; child; child = child->next)
		deny(child->object, minor);
}

static int parse_minor(const char *text)
{
	char *rest = (char *)skip_prefix(text, "c 195:");
	uint64_t minor = rest ? strtoull(rest, &rest, 10) : NO_VALUE;

	return minor < sizeof(struct sim_denials) && streq(rest, " rw") ? (int)minor : -EINVAL;
}

int sim_deny_device(void *cgroup, const char *text)
{
	int minor = parse_minor(text);

	if (minor >= 0)
		deny(cgroup, minor);
	return MIN(minor, 0);
}

int sim_allow_device(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	int minor = parse_minor(text);

	if (streq(text, "a") && !cgroup->directory->children) {
		cgroup->denials = cgroup->parent->denials;
		return 0;
	}
	if (minor < 0)
		return minor;
	if (cgroup->parent->denials.of[minor])
		return -EPERM;
	cgroup->denials.of[minor] = false;
	return 0;
}

char *sim_list_devices(void *cgroup)
{
	return xstrdup(((struct sim_cgroup *)cgroup)->lists_devices ? "c 1:3 rwm\n" :
								      "a *:* rwm\n");
}

void allow_only_listed_devices(const char *cgroup)
{
	sim_cgroup_at(cgroup)->lists_devices = true;
}

static void apply_again(struct sim_cgroup *cgroup)
{
	const char *name = cgroup->directory->name;

	if (strstr(name, ".slice") || strstr(name, ".scope") || strstr(name, ".service"))
		sim_allow_device(cgroup, "a");
	for (const struct sim_file *child = cgroup->directory->children; child; child = child->next)
		apply_again(child->object);
}

void reload_systemd(void)
{
	sim_trace(">", "systemctl daemon-reload");
	if (sim.machine.v1)
		apply_again(sim_root_cgroup(DEVICES));
}

bool may_open(const struct sim_process *process, uint32_t major, uint32_t minor)
{
	return !(major == NVIDIA_GPU_MAJOR && process->cgroups[DEVICES]->denials.of[minor]) &&
		(!attached || program_allows(process, major, minor));
}

unsigned device_programs_loaded(void)
{
	return programs_loaded;
}

unsigned device_rules_written(void)
{
	return rules_written;
}

bool has_device_program(void)
{
	return attached != NULL;
}

void detach_device_program(void)
{
	sim_trace(">", "someone detaches the device program");
	attached = NULL;
}

void empty_device_rules(void)
{
	sim_trace(">", "someone deletes the device program's rules");
	attached->count = 0;
}

void fill_device_rules(void)
{
	attached->capacity = attached->count;
}

void sim_devices_clear(void)
{
	attached = NULL;
	programs_loaded = rules_written = 0;
}
