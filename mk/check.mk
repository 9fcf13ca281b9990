# What CI runs. The tests load probes, so they run as root.

.PHONY: setup setup-packages setup-test demo test test-short test-unit test-e2e lint race check-generated

setup: ## Install the Debian packages that building needs
	@scripts/install-packages.sh scripts/packages/build.txt

setup-packages:
	@scripts/install-packages.sh $(wildcard scripts/packages/*.txt)

setup-test: setup-packages ## Install all that the tests need
	@scripts/fetch-kernels.sh .tools/kernels

demo: setup ## Open the screen over a built-in workload
	@$(MAKE) --no-print-directory build
	$(SUDO) bin/gpumemtop demo

GO_TEST = GPUMEMTOP_BIN=$(CURDIR)/bin $(GO) test -count=1 $(if $(SUDO),-exec 'sudo --preserve-env env PATH=$(PATH)')
UNIT_PACKAGES = ./aggregate/... ./cmd/... ./events/... ./internal/... ./loader/... ./tui/...

test: setup-test ## Run all tests, as root
	@$(MAKE) --no-print-directory build test-unit test-e2e

test-short: ## Run the tests that need no root
	$(GO) test -short ./...

test-unit:
	$(GO_TEST) $(UNIT_PACKAGES)

# One package at a time: a machine-wide tracer would see, and probe, the others' programs.
test-e2e:
	$(GO_TEST) -p 1 ./test/...

# The unit tests of the packages that start goroutines, and then the end-to-end packages that
# load the tracer most, on a gpumemtop that exits at its first data race.
CONCURRENT_FILES = $(shell grep -rlE '^\s*go |\.Go\b|sync\.' --include='*.go' aggregate events internal loader tui)
RACE_PACKAGES = $(addprefix ./,$(sort $(dir $(CONCURRENT_FILES))))
RACE_E2E_PACKAGES = ./test/serve ./test/stacks
race: export GORACE = halt_on_error=1 atexit_sleep_ms=0
race: setup-test build ## Run the concurrent code under the race detector
	$(GO) build -race -o bin/race/ ./cmd/gpumemtop
	cp bin/gpumemtop-workload bin/race/
	$(GO_TEST) -race $(RACE_PACKAGES)
	$(subst $(CURDIR)/bin,$(CURDIR)/bin/race,$(GO_TEST)) -p 1 -skip Arm64 $(RACE_E2E_PACKAGES)

lint: setup-packages lint-js lint-python ## Run gofmt, go vet, golangci-lint, tsc and mypy
	@unformatted=$$(gofmt -l $$($(GO) list -f '{{.Dir}}/*.go' ./...)); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

check-generated: generate ## Fail if a rebuild differs from what is committed
	@git diff --stat --exit-code -- internal/source || \
		{ echo "the committed objects differ from a rebuild: run make generate, and commit"; exit 1; }

.PHONY: linter
linter:
	@$(GOLANGCI_LINT) version --short
