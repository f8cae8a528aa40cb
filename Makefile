# The front door. CMakePresets.json has the configurations.

PRESET ?= debug
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
# A batch of upstream's files takes up to 1.5 GB to compile.
JOBS ?= $(shell awk -v cores=$$(nproc) '/MemTotal/ { n = int($$2 / 1500000); \
	print (n < 1 ? 1 : n < cores ? n : cores) }' /proc/meminfo)

BENCH_FLAGS = $(if $(NVM_DIR),--fast '$(NVM_DIR)') $(if $(DISK_DIR),--disk '$(DISK_DIR)') \
	$(if $(SCALE),--scale $(SCALE)) $(if $(ROUNDS),--rounds $(ROUNDS))
BENCH = tools/bench/bench.py $(BENCH_FLAGS) $(if $(ROWS),--rows $(ROWS)) \
	$(if $(SETTINGS),--settings '$(SETTINGS)')
# $(call bench_one,WORKLOAD): three rounds, measured anew, as a table.
bench_one = $(BENCH) --workloads $(1) --rounds $(or $(ROUNDS),3) --fresh --out build/bench/$(1)
# Only YCSB needs the jar.
BENCH_JAR = $(if $(WORKLOADS),$(findstring ycsb,$(WORKLOADS)),$(filter full ssd,$(PROFILE)))

# $(call build,PRESET,TARGETS)
build = tools/dev/configure $(1) && cmake --build build/$(1) --parallel $(JOBS) --target $(2)

.NOTPARALLEL:
.PHONY: all help deps dev-deps stock demo install portable-toolchain package test check check-install lint format \
	fuzz refresh check-upstream soak crashtest bench bench-wal \
	bench-field bench-load bench-deep-l0 bench-memtable bench-remote clean

all: deps ## Build the library and its tools in build/release [PORTABLE=0]
	$(call build,release,all)

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 22

deps: ## Install what the build needs
	@tools/dev/install-deps build

dev-deps: ## Install what the tests and linters need too
	@tools/dev/install-deps build develop java

demo: all ## Run one load on stock behaviour, with auto and on NVM [NVM_DIR DISK_DIR SCALE]
	@$(BENCH) --profile demo --fresh

install: all jar ## Install under PREFIX
	cmake --install build/release --prefix '$(PREFIX)'

portable-toolchain: deps
	@toolchain=$$(tools/dev/toolchain.py) && test -n "$$toolchain" || { \
		echo 'Packages need the portable toolchain: x86-64, apt, one of micromamba,' \
			'mamba and conda, and no PORTABLE=0. `make install` works without it.' >&2; exit 1; }

package: portable-toolchain all jar ## Build a .deb and a tarball in build/packages
	packaging/make-packages

test: lint check-install ## Everything that CI runs
	$(MAKE) fuzz FUZZ_SECONDS=15
	$(MAKE) check
	$(MAKE) check-java

check: dev-deps ## Build and run the tests [PRESET=debug|asan|tsan|release]
	$(call build,$(PRESET),tests)
	ctest --test-dir build/$(PRESET) --parallel $(JOBS) --output-on-failure \
		--no-tests=error $(if $(filter asan tsan,$(PRESET)),--label-exclude guest)

check-install: package ## Use the packages from outside the checkout, beside stock RocksDB
	@tools/dev/install-deps package
	test/dropin/install_test.py

.PHONY: jar install-maven check-java check-upstream-java
jar: ## Build shale-rocksdbjni.jar
	@tools/dev/install-deps build java
	$(call build,release,jar)

install-maven: jar ## Install the jar in the local Maven repository [MAVEN_REPO]
	java/install-maven $(if $(MAVEN_REPO),'$(MAVEN_REPO)')

check-java: all jar ## Test the jar, alone and under Kafka Streams
	java/test/run

check-upstream-java: jar ## Run upstream's Java tests on the jar [JAR=stock]
	java/test/run-upstream $(JAR)

.PHONY: check-clients check-aarch64 bench-flink
CLIENTS_PREFIX = build/clients/shale
check-clients: ## Run Flink, Spark, Kafka Streams and three bindings [CLIENTS MODES]
	$(MAKE) install PREFIX=$(CLIENTS_PREFIX)
	@tools/dev/install-deps clients
	test/clients/run.py --prefix $(CLIENTS_PREFIX) $(CLIENTS:%=--client %) $(MODES:%=--mode %)

bench-flink: ## Compare a Flink job with Flink's own RocksDB [DISK_DIR SCALE ROUNDS]
	$(MAKE) install PREFIX=$(CLIENTS_PREFIX)
	@tools/bench/flink.py $(BENCH_FLAGS) --prefix $(CLIENTS_PREFIX)

check-aarch64: ## Cross-compile for aarch64, and test that under qemu-user
	@tools/dev/install-deps build develop aarch64
	test/aarch64/run --jobs $(JOBS)

soak: dev-deps ## Judge at least 10,000 crash states, and fail each IO call [SEED]
	$(call build,debug,crash_test limits_test)
	SHALE_TEST_CELLS=70000 build/debug/bin/limits_test --gtest_filter='*DrainUnaided*'
	SHALE_SOAK=1 SHALE_TEST_SEED=$(SEED) build/debug/bin/crash_test

CRASHTEST = test/crashtest.py --db_stress build/debug/bin/db_stress --keep build/crashtest
crashtest: dev-deps ## Run upstream's db_crashtest.py on the tiers [MINUTES, of each of six]
	$(call build,debug,db_stress shale-server)
	$(CRASHTEST) --minutes $(or $(MINUTES),30) blackbox auto
	$(CRASHTEST) --minutes $(or $(MINUTES),30) whitebox auto
	$(CRASHTEST) --minutes $(or $(MINUTES),30) blackbox nvm
	$(CRASHTEST) --minutes $(or $(MINUTES),30) whitebox nvm
	$(CRASHTEST) --minutes $(or $(MINUTES),20) blackbox remote
	$(CRASHTEST) --minutes $(or $(MINUTES),20) whitebox remote

check-upstream: deps ## Run RocksDB's own suites, tiers on and off [ARGS]
	$(call build,debug,upstream_tests shale-server)
	test/upstream/run.py --build-jobs $(JOBS) $(ARGS)

lint: dev-deps ## Run the linters
	cmake --preset debug --log-level=WARNING
	tools/dev/lint.py --jobs $(JOBS)

format: dev-deps ## Format the C++ and Python
	tools/dev/lint.py --format

fuzz: dev-deps ## Run each fuzzer [FUZZ_SECONDS]
	$(call build,debug,fuzzers)
	cd build/debug && for fuzzer in bin/*_fuzzer; do \
		$$fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 \
			-print_final_stats=1 || exit 1; \
	done

refresh: ## Fold edits of build/upstream/patched into patches/PATCH.patch
	tools/dev/upstream.py refresh '$(or $(PATCH),$(error say which: make refresh PATCH=NAME))'

stock: deps ## Build unpatched RocksDB, the baseline
	$(call build,stock,rocksdb-shared)

bench: all stock $(if $(BENCH_JAR),jar) ## Compare with stock [PROFILE=short|ssd|counts|full WORKLOADS ENGINES SETTINGS SCALE ROUNDS FRESH]
	@tools/dev/install-deps bench
	@bin=$$(tools/dev/venvs.py tools/bench/requirements.txt) && exec "$$bin/python" $(BENCH) \
		--profile $(or $(PROFILE),short) --workloads '$(WORKLOADS)' --engines '$(ENGINES)' \
		$(if $(filter-out 0,$(FRESH)),--fresh) $(if $(OUT),--out '$(OUT)')

bench-field: all stock ## Compare ordinary programs [PROGRAMS AUTO NVM_DIR DISK_DIR SCALE ROUNDS]
	@tools/bench/field.py $(BENCH_FLAGS) --programs '$(PROGRAMS)' $(if $(AUTO),--auto)

bench-load: all stock ## Compare writes [NVM_DIR DISK_DIR SCALE ROUNDS]
	@$(call bench_one,load) --engines stock,blobdb,shale

bench-deep-l0: all stock ## Compare reads of a deep L0 [NVM_DIR ROWS ROUNDS]
	@$(call bench_one,deep-l0)

bench-wal: all stock ## Compare synced puts [NVM_DIR DISK_DIR SCALE ROUNDS]
	@$(call bench_one,wal)

bench-memtable: deps ## Compare the memtable's index with the skip list [ENTRIES ROUNDS]
	$(call build,release,memtable_bench)
	build/release/bin/memtable_bench $(or $(ENTRIES),450000) $(or $(ROUNDS),3)

bench-remote: dev-deps all stock ## Compare reads of remote SSTs, and measure the tier [ROUNDS]
	$(call build,release,remote_bench)
	@$(call bench_one,remote)
	TMPDIR=$(or $(DISK_DIR),/var/tmp) build/release/bin/remote_bench \
		resident hotspot ablation memory write tls

clean: ## Remove build/, with any edit of upstream that is not in a patch
	rm -rf build
