# What CI runs. The tests load probes, so they run as root.

.PHONY: setup setup-test demo test test-unit test-e2e lint race check-generated

setup:
	@scripts/install-packages.sh scripts/packages/build.txt

setup-test:
	@scripts/install-packages.sh $(wildcard scripts/packages/*.txt)
	@scripts/fetch-kernels.sh .tools/kernels

demo: setup
	@$(MAKE) --no-print-directory build
	$(SUDO) bin/gpumemtop demo

GO_TEST = GPUMEMTOP_BIN=$(CURDIR)/bin $(GO) test -count=1 $(if $(SUDO),-exec 'sudo --preserve-env env PATH=$(PATH)')
UNIT_PACKAGES = ./aggregate/... ./cmd/... ./events/... ./internal/... ./loader/... ./tui/...

test: setup-test
	@$(MAKE) --no-print-directory build test-unit test-e2e

test-unit:
	$(GO_TEST) $(UNIT_PACKAGES)

# One package at a time: a machine-wide tracer would see, and probe, the others' programs.
test-e2e:
	$(GO_TEST) -p 1 ./test/...

# The unit tests of the packages that start goroutines, and then the tests that load the
# tracer most, on a gpumemtop that exits at its first data race.
RACE_PACKAGES = $(addprefix ./,$(sort $(dir $(shell grep -rlE '^\s*go |\.Go\b|sync\.' --include='*.go' aggregate events internal loader tui))))
RACE_TESTS = Lives|RunNever|Outruns|MountIsFree|Flood|ChosenPIDs|Upgraded|PyOpenCLGets|LibraryReplaced|Viewers|Dump
race: export GORACE = halt_on_error=1 atexit_sleep_ms=0
race: setup-test build
	$(GO) build -race -o bin/race/ ./cmd/gpumemtop
	cp bin/gpumemtop-workload bin/race/
	$(GO_TEST) -race $(RACE_PACKAGES)
	$(subst $(CURDIR)/bin,$(CURDIR)/bin/race,$(GO_TEST)) -p 1 -run '$(RACE_TESTS)' ./test/system ./test/stacks ./test/serve

lint: setup-test lint-js lint-python
	@unformatted=$$(gofmt -l $$($(GO) list -f '{{.Dir}}/*.go' ./...)); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

check-generated: generate
	@git diff --stat --exit-code -- internal/source/probes || { echo "the committed probes differ from a rebuild: run make generate, and commit"; exit 1; }

.PHONY: linter
linter:
	@$(GOLANGCI_LINT) version --short
