# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Copies in build/runtimes, since a guest with another userland sees the checkout but not the cache.

.PHONY: apptainer docker kubelet
apptainer docker kubelet: %: build/runtimes/%/whole
build/runtimes/%/whole:
	@directory=$$(tests/containers/fetch $*) && rm -rf $(@D) && mkdir -p $(@D) && \
		cp -R "$$directory/." $(@D) && touch $@
