// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/gpu_access_v1.h"

#include "base/file.h"
#include "base/process.h"

#define LOGINS V1_DEVICES "/user.slice"

/* systemd lifts a cgroup's denials whenever it applies its settings, unless that has a child. */
#define LOGINS_GUARD LOGINS "/ballast-gpus"

#define MOVE_PASSES 4 /* more than one, for the children of those that had not been moved yet */

struct pids {
	uint64_t *list;
	size_t count;
};

static void pids_clear(struct pids *pids)
{
	free(pids->list);
}

char *v1_job_place(uint64_t job)
{
	return xasprintf(V1_PLACES "/%" PRIu64, job);
}

char *v1_user_place(uint64_t uid)
{
	return xasprintf(V1_PLACES "/user-%" PRIu64, uid);
}

/* As DevicePolicy= makes one. To add to or take from it would change what its owner allows. */
static bool is_allowlist(const char *cgroup)
{
	AUTO_FREE char *list = NULL;

	return attribute_read(cgroup, "devices.list", &list) == 0 && !streq(list, "a *:* rwm");
}

static int refuse_allowlist(const char *cgroup, struct error *error)
{
	if (!is_allowlist(cgroup))
		return 0;
	return error_set(error, -EOPNOTSUPP,
			 "%s allows only the devices that it lists, and cgroup v1 cannot combine "
			 "that with ballast's rules; remove its DevicePolicy, or use cgroup v2",
			 cgroup);
}

static int write_device(const char *cgroup, bool allow, uint32_t major, uint32_t minor)
{
	return attribute_write(cgroup, allow ? "devices.allow" : "devices.deny", "c %u:%u rw",
			       major, minor);
}

static bool is_known(const struct gpu_access *access, uint32_t nvidia_minor)
{
	for (size_t i = 0; i < access->device_count; i++)
		if (access->devices[i].major == NVIDIA_GPU_MAJOR &&
		    access->devices[i].minor == nvidia_minor)
			return true;
	return false;
}

static int write_rules(const char *cgroup, const struct gpu_access *access, uint64_t gpus,
		       bool thorough, struct error *error)
{
	int r = 0;

	if (gpus == EVERY_GPU)
		r = attribute_write(cgroup, "devices.allow", "a");
	for (size_t i = 0; r == 0 && gpus != EVERY_GPU && i < access->device_count; i++)
		r = write_device(cgroup, gpus & access->devices[i].gpu, access->devices[i].major,
				 access->devices[i].minor);
	/* No wildcard, which would take nvidiactl too. */
	for (uint32_t minor = 0;
	     r == 0 && thorough && gpus != EVERY_GPU && minor < NVIDIA_GPU_MINORS; minor++)
		if (!is_known(access, minor))
			r = write_device(cgroup, false, NVIDIA_GPU_MAJOR, minor);
	return r < 0 ? error_errno(error, r, "cannot write the device rules of %s", cgroup) : 0;
}

/* Returns 1 if it is new. */
static int make_cgroup(const char *cgroup, struct error *error)
{
	int r;

	if (path_exists(cgroup))
		return 0;
	if (!cgroup_has_controller(CGROUP_ROOT, "devices"))
		return error_set(error, -ENOENT,
				 "the devices controller is not mounted on " V1_DEVICES);
	r = make_directories(cgroup, 0755);
	return r < 0 ? error_errno(error, r, "cannot create the cgroup %s", cgroup) : 1;
}

static int set_up_place(const char *place, const struct gpu_access *access, uint64_t gpus,
			bool thorough, struct error *error)
{
	int r = make_cgroup(place, error);

	return r < 0 ? r : write_rules(place, access, gpus, thorough || r > 0, error);
}

static int move_to(const char *place, pid_t pid, struct error *error)
{
	AUTO_FREE char *origin = NULL;
	int r = cgroup_of_process(pid, "devices", &origin) == 0 ? refuse_allowlist(origin, error) :
								  0;

	if (r < 0)
		return r;
	r = attribute_write(place, "cgroup.procs", "%d", pid);
	return r < 0 ? error_errno(error, r, "cannot move process %d into %s", pid, place) : 0;
}

/* The nearest cgroup on its path in the memory hierarchy, which is how systemd chooses. */
static void move_home(pid_t pid)
{
	AUTO_FREE char *memory = NULL, *home = NULL;

	if (cgroup_of_process(pid, "memory", &memory) < 0)
		return;
	home = cgroup_sibling(memory, "devices");
	while (attribute_write(home, "cgroup.procs", "%d", pid) == -ENOENT &&
	       !streq(home, V1_DEVICES))
		*strrchr(home, '/') = '\0';
}

int v1_devices_admit(const struct gpu_access *access, int pidfd, struct error *error)
{
	AUTO_FREE char *place = v1_job_place(access->jobs->id);
	int r = set_up_place(place, access, access->jobs->gpus, true, error);
	pid_t pid = process_pid(pidfd);

	if (r == 0 && pid > 0)
		r = move_to(place, pid, error);
	if (r < 0 || process_signal(pidfd, 0) == 0)
		return r;
	/* The kernel moves by pid, which may have been a stranger's by then. */
	if (pid > 0)
		move_home(pid);
	return error_set(error, -ESRCH, "the command's process is gone");
}

static void add_members(const char *cgroup, struct pids *pids)
{
	AUTO_FREE char *members = NULL;
	uint64_t pid;

	if (attribute_read(cgroup, "cgroup.procs", &members) < 0)
		return;
	for (char *next = members; (pid = strtoull(next, &next, 10)) > 0;)
		ARRAY_APPEND(pids->list, pids->count, pid);
}

static void add_tree(const char *cgroup, bool but_for_jobs, struct pids *pids)
{
	AUTO_PATH_LIST struct path_list children = {};

	add_members(cgroup, pids);
	list_subdirectories(cgroup, &children);
	for (size_t i = 0; i < children.count; i++)
		if (!but_for_jobs || !skip_prefix(strrchr(children.paths[i], '/'), "/ballast-"))
			add_tree(children.paths[i], false, pids);
}

/* Returns how many it has moved. */
static int gather_once(const char *place, const char *cgroup, bool but_for_jobs,
		       struct error *error)
{
	CLEANUP(pids_clear) struct pids wanted = {}, placed = {};
	int moved = 0;

	add_tree(cgroup, but_for_jobs, &wanted);
	add_members(place, &placed);
	if (placed.count)
		qsort(placed.list, placed.count, sizeof(uint64_t), compare_u64);
	for (const uint64_t *pid = wanted.list; pid && pid < wanted.list + wanted.count; pid++) {
		int r;

		if ((placed.count &&
		     bsearch(pid, placed.list, placed.count, sizeof(*pid), compare_u64)) ||
		    !cgroup_holds(cgroup, (pid_t)*pid))
			continue;
		r = move_to(place, (pid_t)*pid, error);
		if (r < 0 && r != -ESRCH)
			return r;
		moved += r == 0;
	}
	return moved;
}

/* Moves the processes of a cgroup of the memory hierarchy to the place. */
static int gather(const char *place, const char *cgroup, bool but_for_jobs, struct error *error)
{
	int r = 1;

	for (int pass = 0; r > 0 && pass < MOVE_PASSES; pass++)
		r = gather_once(place, cgroup, but_for_jobs, error);
	return MIN(r, 0);
}

int v1_devices_keep_job(const struct gpu_access *access, const struct access_job *job,
			bool thorough, struct error *error)
{
	AUTO_FREE char *place = v1_job_place(job->id);
	int r;

	if (!path_exists(job->cgroup))
		return 0;
	r = set_up_place(place, access, job->gpus, thorough, error) ?:
		gather(place, job->cgroup, false, error);
	/* The job may have ended meanwhile. */
	return path_exists(job->cgroup) ? r : 0;
}

int v1_devices_keep_exempt(uint64_t uid, struct error *error)
{
	AUTO_FREE char *slice =
		xasprintf("%s/user.slice/user-%" PRIu64 ".slice", cgroup_top(), uid);
	AUTO_FREE char *place = v1_user_place(uid);
	int r = make_cgroup(place, error);

	return r < 0 ? r : gather(place, slice, true, error);
}

int v1_devices_deny_logins(const struct gpu_access *access, bool thorough, struct error *error)
{
	int r;

	if (!path_exists(LOGINS) && !path_exists(CGROUP_ROOT "/systemd/user.slice"))
		return 0;
	if (!path_exists(LOGINS))
		return error_set(error, -ENOENT,
				 "systemd has not made " LOGINS ", which it does once any service "
				 "has DeviceAllow= or Delegate=");
	r = refuse_allowlist(LOGINS, error) ?: make_cgroup(LOGINS_GUARD, error);
	return r < 0 ? r : write_rules(LOGINS, access, 0, thorough || r > 0, error);
}

static int allow_each(const char *cgroup, const char *others)
{
	char *next = (char *)others;
	int r = 0;

	for (uint32_t minor = 0; r == 0 && minor < NVIDIA_GPU_MINORS; minor++)
		r = write_device(cgroup, true, NVIDIA_GPU_MAJOR, minor);
	while (r == 0 && *next) {
		uint32_t major = strtoul(next, &next, 10);

		if (*next != ':')
			break;
		r = write_device(cgroup, true, major, strtoul(next + 1, &next, 10));
	}
	return r;
}

/* A denial spreads to the cgroups inside, and lifting it does not. */
static int allow_tree(const char *cgroup, const char *others, struct error *error)
{
	AUTO_PATH_LIST struct path_list children = {};
	int r;

	if (is_allowlist(cgroup))
		return 0;
	r = allow_each(cgroup, others);
	if (r == -ENOENT || r == -ENODEV)
		return 0;
	if (r < 0)
		return error_errno(error, r, "cannot write %s/devices.allow", cgroup);
	list_subdirectories(cgroup, &children);
	for (size_t i = 0; r == 0 && i < children.count; i++)
		r = allow_tree(children.paths[i], others, error);
	return r;
}

static int remove_cgroup(const char *cgroup, struct error *error)
{
	int r = host.files->rmdir(cgroup);

	return r < 0 && r != -ENOENT ? error_errno(error, r, "cannot remove %s", cgroup) : 0;
}

int v1_devices_allow_logins(const char *others, struct error *error)
{
	return remove_cgroup(LOGINS_GUARD, error) ?: allow_tree(LOGINS, others, error);
}

int v1_devices_release(const char *place, struct error *error)
{
	int r = remove_cgroup(place, error);

	for (int pass = 0; r == -EBUSY && pass < MOVE_PASSES; pass++) {
		CLEANUP(pids_clear) struct pids members = {};

		add_members(place, &members);
		for (size_t i = 0; i < members.count; i++)
			move_home((pid_t)members.list[i]);
		r = remove_cgroup(place, error);
	}
	return r;
}

int v1_devices_release_all(struct error *error)
{
	AUTO_PATH_LIST struct path_list places = {};
	int r = 0;

	list_subdirectories(V1_PLACES, &places);
	for (size_t i = 0; i < places.count; i++)
		r = v1_devices_release(places.paths[i], error) ?: r;
	return r ?: remove_cgroup(V1_PLACES, error);
}
