SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
MAKEFLAGS += --no-print-directory

# The same settings for every build, so that all share Go's cache. Programs are static,
# and compile sooner without debug information. Tilt's loop repeats these.
export CGO_ENABLED := 0
NO_DWARF := -gcflags=all=-dwarf=false
export GOFLAGS := $(filter-out $(NO_DWARF),$(shell go env GOFLAGS)) $(NO_DWARF)

# The compiler and the linter are quicker when they collect garbage less often.
LESS_GC := GOGC=400 GOMEMLIMIT=5GiB

SETUP := $(LESS_GC) go run ./scripts/setup
BUILD := $(LESS_GC) go build
# For programs that go into a VM or an image. With no commit stamped into them,
# a cached image lasts until their code changes.
IMAGE_BUILD := $(BUILD) -buildvcs=false -ldflags='-s -w'

.PHONY: help demo tilt tilt-ci bench lab-e2e lab-e2e-long lab-guest setup minimal programs trimmed-programs build release install generate \
	test test-race test-no-race test-long test-compile lint clean

help:
	@awk -F ':.*## ' '/^##@/ { print "\n" substr($$0, 5) } /^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

##@ Lab (needs root or sudo)

demo: ## Start a lab and provision one server in it
	@$(SETUP) demo
	@$(MAKE) minimal
	bin/b7lab demo

tilt: ## Start a lab, and run Tilt against it: saved code runs in seconds
	@$(SETUP) lab tilt
	@$(MAKE) build
	bin/b7lab tilt start up

tilt-ci: ## The same with tilt ci, which builds all, provisions a server and exits; the lab stays
	@$(SETUP) lab tilt
	@$(MAKE) build
	bin/b7lab tilt start ci

# The suites that share a lab come first, so that it is started once. Vet is lint's job.
E2E := go test -vet=off -p 1 -count=1 $(addprefix ./e2e/,chaos fleet workstation ...)

# Runs the E2E_TESTS of a target, or with RUN any tests that match.
define e2e
	@$(SETUP) lab e2e tilt
	@$(MAKE) build
	@mkdir -p _artifacts
	@bin/b7lab --name e2e down >/dev/null 2>&1
	@trap 'bin/b7lab --name e2e down' EXIT; \
		if [ -n "$$E2E_RUN" ]; then set -- -tags e2e,long -run "$$E2E_RUN"; else set -- $(E2E_TESTS); fi; \
		E2E_SHARE_LAB=true $(E2E) -timeout 2h -v "$$@" 2>&1 | tee $(E2E_LOG)
	@grep -qE '^ok .*[0-9]s$$' $(E2E_LOG) || { echo "RUN matches no test; their names are in e2e/" >&2; exit 1; }
endef
E2E_LOG = _artifacts/$(@:lab-%=%).log

# The shell gets RUN as it was typed: Make expands no $ in it.
unexport RUN
lab-e2e lab-e2e-long: export E2E_RUN := $(value RUN)
lab-e2e: E2E_TESTS = -tags e2e
lab-e2e: ## Run the end-to-end tests in labs of their own; RUN=regexp picks tests
	$(e2e)

lab-e2e-long: E2E_TESTS = -tags e2e,long -skip "^($$($(E2E) -tags e2e -list . | grep ^Test | paste -sd '|'))$$"
lab-e2e-long: ## Run the end-to-end tests that are too slow for CI; RUN=regexp picks tests
	$(e2e)

# Each stage leaves a mark, so that a second run goes on where the first one stopped.
GUEST := _artifacts/guest
PROXIES := http_proxy,https_proxy,no_proxy,B7LAB_DEBIAN_MIRROR
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=$(PROXIES))
GUEST_STAGE = $(AS_ROOT) env PATH="$$PATH:/usr/sbin" GOROOT="$$(go env GOROOT)" \
	B7LAB_CACHE="$${B7LAB_CACHE:-$${XDG_CACHE_HOME:-$$HOME/.cache}/b7lab}" \
	CONDA_CLIENT="$$(command -v micromamba || true)" \
	unshare --mount scripts/guest/guest.sh
lab-guest: ## Run the demo in a Debian 13 VM with systemd, AppArmor, Docker and libvirtd, as an ordinary user
	@$(SETUP) demo e2e
	@$(MAKE) minimal
	@mkdir -p $(GUEST)
	trap 'bin/b7lab --name guest down' EXIT; bin/b7lab --name guest demo
	[ -e $(GUEST)/system.done ] || { $(GUEST_STAGE) system $(GUEST) && touch $(GUEST)/system.done; }
	$(GUEST_STAGE) caches $(GUEST)
	[ -e $(GUEST)/setup.done ] || { $(GUEST_STAGE) setup $(GUEST) && touch $(GUEST)/setup.done; }
	$(GUEST_STAGE) demo $(GUEST)

BENCH := go test -vet=off -tags e2e -timeout 90m -run '^$$' -bench "$${E2E_RUN:-.}"
bench: export E2E_RUN := $(value RUN)
bench: export KUBEBUILDER_ASSETS := $(CURDIR)/bin/tools
bench: ## Measure every figure of docs/develop/performance.md, in an hour; RUN=regexp picks benchmarks
	@$(SETUP) test lab e2e tilt bench
	@$(MAKE) build
	@mkdir -p _artifacts
	trap 'bin/b7lab --name e2e down' EXIT; { \
		$(BENCH) -benchtime 1x ./provider/internal/testing/fleet; \
		$(BENCH) -benchtime 3x -p 1 ./provider/cmd/kubectl-b7 ./inspector-image/internal/deploy ./inspector-image/internal/erase ./lab; \
		$(BENCH) -benchtime 5x ./e2e/workstation; \
		} | tee _artifacts/bench.txt
	@go run ./scripts/benchtable _artifacts/bench.txt

##@ Develop

GOALS := test lint lab e2e tilt
setup: ## Install every package and tool that is missing
	@$(SETUP) $(GOALS)

# Go's build ID depends on the path of the checkout, and another ID would mean another
# kubeadm image. Go cannot tell that a program without one is up to date, so Make does.
bin/tools/coredns: lab/cmd/coredns/main.go go.mod go.sum
	$(BUILD) -buildvcs=false -ldflags='-s -w -buildid=' -o $@ ./lab/cmd/coredns

build: minimal bin/tools/coredns ## Build the programs into bin/

# What a lab needs until it makes a Kubernetes cluster. b7lab then builds the rest.
# The two groups share no compiled package, so one can compile while the other links.
minimal:
	@$(MAKE) --jobs=2 programs trimmed-programs

programs:
	$(IMAGE_BUILD) -o bin/ ./provider/cmd/manager ./provider/cmd/kubectl-b7
	$(BUILD) -ldflags='-s -w' -o bin/b7lab ./lab/cmd/b7lab

# Without its paths, another checkout builds the same programs, and so can use the cached images.
trimmed-programs:
	$(IMAGE_BUILD) -trimpath -o bin/inspector ./inspector-image/cmd/inspector
	$(IMAGE_BUILD) -trimpath -o bin/tools/ ./vms/cmd/tiny-init ./lab/cmd/pause ./lab/cmd/reloader

# Go refuses to build in a clone that git cannot read, such as another user's.
minimal build release install: export GOFLAGS += $(shell git status --porcelain >/dev/null 2>&1 || echo -buildvcs=false)

# As with RUN, the programs get them as they were typed.
unexport VERSION IMAGE OUT MACOS PREFIX DESTDIR
release: export RELEASE_VERSION := $(value VERSION)
release: export RELEASE_IMAGE := $(value IMAGE)
release: export RELEASE_MACOS := $(or $(value MACOS),true)
release: export RELEASE_OUT := $(or $(value OUT),_artifacts/release)
release: ## Write a clusterctl repository, kubectl-b7 and a tarball of the lab to _artifacts/release; takes VERSION=vX.Y.Z, IMAGE=repository, OUT=directory, MACOS=false
	@$(SETUP) release
	@$(MAKE) build
	@go run ./lab/cmd/release -version="$$RELEASE_VERSION" -image="$$RELEASE_IMAGE" -out="$$RELEASE_OUT" -macos="$$RELEASE_MACOS"

INSTALL_LAB := go run ./lab/cmd/install -prefix="$$INSTALL_PREFIX" -destdir="$$INSTALL_DESTDIR"
install: export INSTALL_PREFIX := $(value PREFIX)
install: export INSTALL_DESTDIR := $(value DESTDIR)
install: ## Install b7lab, kubectl-b7 and the lab's helper files; takes PREFIX=directory (default ~/.local), DESTDIR=directory
	@$(INSTALL_LAB) -check
	@$(SETUP) $(if $(value DESTDIR),release,lab)
	@$(MAKE) build
	@$(INSTALL_LAB)

generate: ## Regenerate the CRDs, RBAC and deep-copy code
	go generate ./...

# The race detector makes a test several times as slow. These packages do without it:
# they write disk images, or hold code that runs on one goroutine.
NO_RACE := ./api/... ./scripts/... \
	./provider/cmd/reference \
	$(addprefix ./provider/internal/,bmc/access controller/cluster ownership/identity lifecycle plugin/sheet server/bootscript) \
	$(addprefix ./inspector-image/internal/,agent cidata deploy diskscan erase hardware partition uefi) \
	$(addprefix ./lab/cmd/internal/,scenario scenario/chaos scenario/inventory scenario/report tilt) \
	$(addprefix ./lab/internal/,cluster/caches config/... dist/... support workstation/doctor)
TESTED := go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}'
RACE_PACKAGES = $$($(TESTED) ./... | grep -vxF "$$($(TESTED) $(NO_RACE))")

INTEGRATION := ./provider/internal/testing/integration
CRASHES := ^TestCrashAtEveryWrite$$

# Many tests wait, so more run at once than there are cores. Vet is lint's job.
WIDTH = $$(($$(nproc) + 2))
GO_TEST = $(LESS_GC) KUBEBUILDER_ASSETS="$$PWD/bin/tools" go test -vet=off -p $(WIDTH) -parallel $(WIDTH) -timeout 20m

# Fills Go's cache for make test, and runs nothing.
test-compile:
	@$(SETUP) test
	@$(LESS_GC) CGO_ENABLED=1 go list -export -test -race $(RACE_PACKAGES) >/dev/null
	@$(LESS_GC) go list -export -test $(NO_RACE) $(INTEGRATION) >/dev/null

test: ## Run the tests that need no root or VM, most with the race detector
	@$(SETUP) test
	@trap 'echo "make test took $$SECONDS s"' EXIT; $(MAKE) --keep-going --jobs test-race test-no-race

# The longest starts first. By default, the detector sleeps for a second after each package.
test-race:
	@CGO_ENABLED=1 GORACE="atexit_sleep_ms=0 $${GORACE:-}" $(GO_TEST) -race -skip '$(CRASHES)' $(INTEGRATION) $(RACE_PACKAGES)

test-no-race:
	@$(GO_TEST) $(NO_RACE)

test-long: ## Run the crash test, which make test leaves out
	@$(SETUP) test
	$(GO_TEST) -run '$(CRASHES)' $(INTEGRATION)

# golangci-lint caches findings with their paths. In a cache that two checkouts share,
# one gets the other's, and can no longer tell which of them are excluded.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Check the code, scripts, workflows, generated files and go.mod
	@$(SETUP) lint
	$(LESS_GC) bin/tools/golangci-lint run --allow-serial-runners
	$(LESS_GC) go vet -tags e2e,long ./...
	go run ./scripts/check shell
	bin/tools/actionlint .github/workflows/*.yml
	go run ./scripts/check generated
	go mod tidy -diff

clean: ## Delete bin/ and _artifacts/; stop a running lab first
	[ ! -d $(GUEST) ] || $(AS_ROOT) rm -rf $(GUEST)
	rm -rf bin _artifacts
