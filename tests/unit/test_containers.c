// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The layouts of the runtimes and the kubelet, and the settings that go with them. */
#include "config/settings.h"
#include "measure/container_path.h"
#include "support/testing.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define POD "d0a1b2c3-1111-2222-3333-444455556666"
#define POD_AS_UNIT "d0a1b2c3_1111_2222_3333_444455556666"
#define STATIC_POD "9039f292793606bb7cf117fc35c64d50"
#define BURSTABLE \
	"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" POD_AS_UNIT ".slice"
#define USER "user.slice/user-1000.slice/user@1000.service"

static void assert_place(const char *path, enum container_place place, const char *id, uint64_t uid)
{
	struct container_path found = container_path_parse(path);

	if (found.place != place || !streq(found.id, id) || found.uid != uid)
		fail_msg("%s gives place %d, id \"%s\" and uid %" PRId64, path, found.place,
			 found.id, (int64_t)found.uid);
}

static void each_runtimes_layouts_are_known(void **state)
{
	static const struct {
		const char *path;
		enum container_runtime runtime;
		uint64_t uid;
	} cases[] = {
		{ "system.slice/docker-" ID ".scope", RUNTIME_DOCKER, NO_VALUE },
		{ "a.slice/a-b.slice/docker-" ID ".scope", RUNTIME_DOCKER, NO_VALUE },
		{ "docker/" ID, RUNTIME_DOCKER, NO_VALUE },
		{ USER "/user.slice/docker-" ID ".scope", RUNTIME_DOCKER, 1000 },
		{ "machine.slice/libpod-" ID ".scope", RUNTIME_PODMAN, NO_VALUE },
		{ "machine.slice/machine-libpod_pod_" OTHER_ID ".slice/libpod-" ID ".scope",
		  RUNTIME_PODMAN, NO_VALUE },
		{ "libpod_parent/libpod-" ID, RUNTIME_PODMAN, NO_VALUE },
		{ "libpod_parent/" OTHER_ID "/libpod-" ID, RUNTIME_PODMAN, NO_VALUE },
		{ "system.slice/web.service/libpod-payload-" ID, RUNTIME_PODMAN, NO_VALUE },
		{ USER "/user.slice/libpod-" ID ".scope", RUNTIME_PODMAN, 1000 },
		{ USER "/user.slice/user-libpod_pod_" OTHER_ID ".slice/libpod-" ID ".scope",
		  RUNTIME_PODMAN, 1000 },
		{ USER "/app.slice/web.service/libpod-payload-" ID, RUNTIME_PODMAN, 1000 },
		{ "system.slice/nerdctl-" ID ".scope", RUNTIME_CONTAINERD, NO_VALUE },
		{ "default/" ID, RUNTIME_CONTAINERD, NO_VALUE },
		{ "system.slice/crio-" ID ".scope", RUNTIME_CRIO, NO_VALUE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *path = xasprintf("%s/container", cases[i].path);

		assert_place(cases[i].path, CONTAINER_ALONE, ID, cases[i].uid);
		assert_int_equal(container_path_parse(cases[i].path).runtime, cases[i].runtime);
		assert_place(path, CONTAINER_ELSEWHERE, "", cases[i].uid);
		/* The watcher must be led all the way there. */
		*strrchr(path, '/') = '\0';
		for (char *slash; (slash = strrchr(path, '/'));) {
			*slash = '\0';
			assert_int_equal(container_path_parse(path).place, CONTAINER_ABOVE);
		}
	}
	assert_place("", CONTAINER_ABOVE, "", NO_VALUE);
	assert_place("default/redis", CONTAINER_ALONE, "redis", NO_VALUE);
}

static void pods_have_a_class_and_containers(void **state)
{
	static const struct {
		const char *path, *uid;
		enum qos_class qos;
	} cases[] = {
		{ "kubepods.slice/kubepods-pod" POD_AS_UNIT ".slice", POD, QOS_GUARANTEED },
		{ BURSTABLE, POD, QOS_BURSTABLE },
		{ "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/"
		  "kubelet-kubepods-besteffort-pod" STATIC_POD ".slice",
		  STATIC_POD, QOS_BEST_EFFORT },
		{ "kubepods/pod" STATIC_POD, STATIC_POD, QOS_GUARANTEED },
		{ "kubepods/burstable/pod" POD, POD, QOS_BURSTABLE },
		{ "kubepods/besteffort/pod" POD, POD, QOS_BEST_EFFORT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_place(cases[i].path, CONTAINER_POD, cases[i].uid, NO_VALUE);
		assert_int_equal(container_path_parse(cases[i].path).qos, cases[i].qos);
	}
	assert_place(BURSTABLE "/cri-containerd-" ID ".scope", CONTAINER_IN_POD, ID, NO_VALUE);
	assert_place(BURSTABLE "/crio-" ID ".scope", CONTAINER_IN_POD, ID, NO_VALUE);
	assert_place(BURSTABLE "/docker-" ID ".scope", CONTAINER_IN_POD, ID, NO_VALUE);
	assert_place("kubepods/pod" POD "/" ID, CONTAINER_IN_POD, ID, NO_VALUE);
	assert_place("kubepods/pod" POD "/crio-" ID, CONTAINER_IN_POD, ID, NO_VALUE);
}

static void what_only_looks_like_a_container_is_none(void **state)
{
	static const char *const paths[] = {
		"machine.slice/libpod-conmon-" ID ".scope",
		BURSTABLE "/crio-conmon-" ID ".scope",
		"system.slice/docker-" ID "0.scope",
		"system.slice/docker-0123.scope",
		"docker/buildkit",
		"default/..",
		"default/a b",
		"system.slice/docker-" ID ".scope/" BURSTABLE,
		"user.slice/user-1000.slice/user@1001.service/user.slice/libpod-" ID ".scope",
		"user.slice/user-01000.slice/user@01000.service/user.slice/libpod-" ID ".scope",
		"user.slice/user-1000.slice/session-1.scope/libpod-" ID ".scope",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_place(paths[i], CONTAINER_ELSEWHERE, "", NO_VALUE);
	assert_place(USER "/" BURSTABLE, CONTAINER_ELSEWHERE, "", 1000);
	assert_place(USER "/docker/" ID, CONTAINER_ELSEWHERE, "", 1000);
}

static void a_pattern_matches_level_by_level(void **state)
{
	assert_int_equal(watch_path_match("a/*/c?", ""), WATCH_ABOVE);
	assert_int_equal(watch_path_match("a/*/c?", "a/b"), WATCH_ABOVE);
	assert_int_equal(watch_path_match("a/*/c?", "a/b/c1"), WATCH_MATCH);
	assert_int_equal(watch_path_match("a/*/c?", "a/b/c1/d"), WATCH_ELSEWHERE);
	assert_int_equal(watch_path_match("a/*/c?", "a/b/b/c1"), WATCH_ELSEWHERE);
	assert_int_equal(watch_path_match("a/*/c?", "ab"), WATCH_ELSEWHERE);
	assert_int_equal(watch_path_match("a\\x2db-*.slice", "a\\x2db-1.slice"), WATCH_MATCH);
}

static const char *refusal_of(const char *text)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	static struct error error;

	put_file("ballast.conf", "%s", text);
	assert_true(settings_load("ballast.conf", &(struct machine){ .memory_bytes = GIB },
				  &settings, &error) < 0);
	return error.text;
}

static void settings_are_read_or_refused_with_their_place(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	struct error error;

	put_file("ballast.conf",
		 "[containers]\nEnforce=YES Exempt=\"db, kube-system/*\"\n"
		 "[watch a]\nPath=/sys/fs/cgroup/memory//pbs/*/ Enforce=Suspend\n");
	assert_int_equal(settings_load("ballast.conf", &(struct machine){ .memory_bytes = GIB },
				       &settings, &error),
			 0);
	assert_int_equal(settings->containers.enforce, CONTROL_POWER | CONTROL_SUSPEND);
	assert_true(container_is_exempt(&settings->containers, "kube-system/etcd"));
	assert_false(container_is_exempt(&settings->containers, "db2"));
	assert_string_equal(settings->watches[0].path, "pbs/*");
	assert_int_equal(settings->watches[0].enforce, CONTROL_SUSPEND);

	assert_contains(refusal_of("[containers]\nEnforce=power,memory"),
			"ballast.conf:2: Enforce: \"power,memory\" is not no, yes, power, suspend");
	assert_contains(refusal_of("[watch a]\nPriority=1"), "[watch a] needs a Path");
	assert_contains(refusal_of("[watch a]\nPath=/"), "ballast.conf:2: Path: name a cgroup");
	assert_contains(refusal_of("[watch a]\nPath=/sys/fs/cgroup"), "name a cgroup");
	assert_contains(refusal_of("[watch a]\nPath=a/../b"), "without \"..\"");
	assert_contains(refusal_of("[watch a]\nPath=a/**"), "a * for each level");
}

static void only_a_third_overwrite_in_ten_minutes_is_insistence(void **state)
{
	struct overwrites overwrites = {};

	for (uint64_t minutes = 0; minutes < 60; minutes += 6)
		assert_false(overwrites_add(&overwrites, minutes * 60 * NS_PER_SEC));
	assert_true(overwrites_add(&overwrites, NS_PER_SEC * 60 * 55));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtimes_layouts_are_known),
		cmocka_unit_test(pods_have_a_class_and_containers),
		cmocka_unit_test(what_only_looks_like_a_container_is_none),
		cmocka_unit_test(a_pattern_matches_level_by_level),
		scratch_test(settings_are_read_or_refused_with_their_place),
		cmocka_unit_test(only_a_third_overwrite_in_ten_minutes_is_insistence),
	};

	return cmocka_run_group_tests_name("containers", tests, NULL, NULL);
}
