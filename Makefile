# Each target installs and builds whatever it needs. docs/internals/building.md has the details.

VENV := .venv/.installed
BARE_VENV := .venv/bin/pip
PYTHON := .venv/bin/python
JOBS ?= $(shell nproc)
TEST_CACHE := $(or $(CLOCHE_BUILD_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cloche-build)/jail
SANITIZED_TESTS := $(addprefix tests/,doors/test_cli.py sessions/test_store.py security/test_mounts.py security/test_http_policy.py)
DIST_TESTS := tests/packages --ignore tests/packages/test_arm.py

.PHONY: build data science run setup setup-checks format clean
.PHONY: wheel pure-wheel data-wheel science-wheel npm-package test-pure-wheel
.PHONY: dist test-dist test-arm
.PHONY: test lint sanitize tsan fuzz soak bench test-long test-heavy science-test
.PHONY: sanitize-build tsan-build
.PHONY: test-kubernetes
.PHONY: test-kvm test-systemd test-docker
.PHONY: regrtest data-suites science-suites test262 node-tests mcp-conformance

# The path in the .pth is relative, so checkouts that share one .venv each find their own build.
build: build/build.ninja sdk/typescript/dist/index.js
	@! grep -q '^CLOCHE_EXAMPLE_ONLY:BOOL=ON' build/CMakeCache.txt || cmake --preset release
	cmake --build --preset release --parallel $(JOBS)
	@for site in .venv/lib/*/site-packages; do echo ../../../../build/python > $$site/cloche.pth; done

# Once it has been made, `make build` keeps it up to date.
data: build
	@tools/install_packages.sh tools/packages/data.txt
	@grep -q '^CLOCHE_DATA:BOOL=ON' build/CMakeCache.txt || cmake --preset release -DCLOCHE_DATA=ON
	cmake --build --preset release --parallel $(JOBS)

science: data
	@grep -q '^CLOCHE_SCIENCE:BOOL=ON' build/CMakeCache.txt || cmake --preset release -DCLOCHE_SCIENCE=ON
	cmake --build --preset release --parallel $(JOBS)

npm-package: build
	rm -rf build/staged-npm
	cmake --install build --component runtime --strip --prefix build/staged-npm >/dev/null
	sdk/typescript/pack.sh dist
	sdk/typescript/pack.sh dist build/staged-npm
	rm -r build/staged-npm

sdk/typescript/dist/index.js: $(wildcard sdk/typescript/src/* sdk/typescript/*.json) | $(VENV)
	$(PYTHON) tools/npm_install.py sdk/typescript
	sdk/typescript/node_modules/.bin/tsc --project sdk/typescript --noEmitOnError

# Where there is no build yet, it starts one with only what the example needs. `make build` goes on from that.
run: | $(BARE_VENV)
	$(PYTHON) tools/provide.py --together wasmtime cpython-native wasm-libs cpython python-wheels >/dev/null
	test -f build/build.ninja || cmake --preset example
	cmake --build --preset release --parallel $(JOBS) --target cloche-cli guest-python \
		$$(sed -nE 's/^CLOCHE_(DATA|SCIENCE):BOOL=ON/guest-python-\L\1/p' build/CMakeCache.txt)
	build/bin/cloche run examples/sales_report.py

test: setup-checks data
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche-tests --gtest_brief=1
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche image build
	$(PYTHON) -m pytest -m 'not long'

test-long: setup-checks data
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche image build
	$(PYTHON) -m pytest -m long

wheel: build
	$(PYTHON) tools/pack_runtime_wheel.py build dist

# For less, and sooner: make dist PROCESSORS=x86_64 GUESTS=
PROCESSORS ?= x86_64 aarch64
GUESTS ?= data science
dist: build $(GUESTS) pure-wheel
	@tools/install_packages.sh tools/packages/dist.txt
	sdk/typescript/pack.sh dist
	PYTHONPATH=tools $(PYTHON) -m dist --jobs $(JOBS) --processors $(PROCESSORS) --guests $(GUESTS)

# These two test what `make dist` has left in dist/.
test-dist test-arm: $(VENV)
	@tools/install_packages.sh tools/packages/dist*.txt
	$(PYTHON) -m pytest $(if $(filter test-arm,$@),tests/packages/test_arm.py,$(DIST_TESTS))

pure-wheel: $(VENV)
	$(PYTHON) tools/pack_pure_wheel.py dist

data-wheel science-wheel: %-wheel: %
	cmake --install build --component $* --prefix build/staged-$* >/dev/null
	$(PYTHON) tools/pack_guest_wheels.py $* build/staged-$*/libexec/cloche dist
	rm -r build/staged-$*

test-pure-wheel: setup-checks data
	$(PYTHON) -m pytest --timeout=1800 tests/heavy/test_pure_wheel_suites.py

science-test: setup-checks science
	$(PYTHON) -m pytest tests/science
	$(PYTHON) -m pytest -m 'not slow' tests/data

science-suites: setup-checks science
	$(PYTHON) -m bench.suites $(or $(SUITES),science)

bench: setup-checks science
	$(PYTHON) -m bench $(TOPICS)

regrtest: build
	$(PYTHON) tools/cpython_regrtest.py

test-heavy: setup-checks build
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche image build data
	$(PYTHON) -m pytest --timeout=1800 tests/heavy

test-kubernetes: setup-checks build
	$(PYTHON) -m pytest tests/kubernetes/chart.py
	LOAD_SECONDS=20 $(PYTHON) -m pytest -s tests/doors/server/test_replicas_away.py -k under_load

# These three run on an emulated host that has no network. A first session here fetches what it needs.
test-kvm: setup-checks build
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche run --tier vm --accel tcg --timeout 300 -l bash -c true
	PYTHONPATH=tests $(PYTHON) -m hosts.emulated_host --kvm @tests/hosts/under_kvm.txt

test-systemd: setup-checks build wheel
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche run --tier jail -c 1
	PYTHONPATH=tests $(PYTHON) -m hosts.emulated_host tests/hosts/test_systemd.py

test-docker: setup-checks build wheel
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/bin/cloche run --tier jail -c 1
	PYTHONPATH=tests $(PYTHON) -m hosts.emulated_host tests/hosts/test_docker.py

test262: build
	PYTHONPATH=tools $(PYTHON) -m node_suites test262 "$(SUITE)" $(ARGS)

node-tests: build
	PYTHONPATH=tools $(PYTHON) -m node_suites node "$(SUITE)" $(ARGS)

data-suites: setup-checks data
	$(PYTHON) -m bench.suites $(or $(SUITES),data)

mcp-conformance: setup-checks build
	$(PYTHON) -m pytest $(addprefix tests/doors/mcp/,test_conformance.py conformance_auth.py)

lint: setup-checks data
	$(PYTHON) tools/write_options.py --check
	$(PYTHON) tools/lint.py

sanitize-build tsan-build: %-build: setup-checks $(VENV)
	cmake --preset $*
	cmake --build --preset $* --parallel $(JOBS)

# The sanitized host uses the ordinary worker, whose wall would forbid a sanitizer's system calls.
sanitize tsan: export CLOCHE_RUNTIME_DIR := $(CURDIR)/build/libexec/cloche
sanitize: build sanitize-build
	CLOCHE_CACHE_DIR=$(TEST_CACHE) build/sanitize/bin/cloche-tests --gtest_brief=1
	CLOCHE_PROGRAM=$(CURDIR)/build/sanitize/bin/cloche $(PYTHON) -m pytest \
		-m 'not slow and not measures_memory' $(SANITIZED_TESTS)
	tools/fuzz.sh 10 -seed=1 -runs=2000

tsan: build tsan-build
	CLOCHE_CACHE_DIR=$(TEST_CACHE) TSAN_OPTIONS=halt_on_error=1 \
		build/tsan/bin/cloche-thread-tests --gtest_brief=1

fuzz: sanitize-build
	tools/fuzz.sh $(or $(FUZZ_SECONDS),600)

soak: build
	PYTHONPATH=tests $(PYTHON) -m soak.sessions
	PYTHONPATH=tests $(PYTHON) -m soak.store
	PYTHONPATH=tests $(PYTHON) -m soak.server

format: setup-checks build
	$(PYTHON) tools/write_options.py
	$(PYTHON) tools/lint.py --format

setup:
	@tools/install_packages.sh tools/packages/build*.txt

setup-checks: setup
	@tools/install_packages.sh tools/packages/check*.txt

$(BARE_VENV): | setup
	python3 -m venv .venv

$(VENV): tools/requirements.txt | $(BARE_VENV)
	$(PYTHON) -m pip install $$(test -t 2 || echo --quiet) --no-compile --require-hashes -r tools/requirements.txt
	touch $@

build/build.ninja: CMakePresets.json | setup $(VENV)
	cmake --preset release

clean:
	rm -rf build build-* dist .venv
