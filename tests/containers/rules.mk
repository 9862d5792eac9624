# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Links in build/runtimes, by which the guest finds those programs in the cache.

.PHONY: apptainer docker kubelet
apptainer docker kubelet:
	@mkdir -p build/runtimes && directory=$$(tests/containers/fetch $@) && ln -sfn "$$directory" build/runtimes/$@
