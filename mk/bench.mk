.PHONY: bench

# docs/performance.md has the method. SECTIONS picks some of: calls sources crowd starts enqueues
# flood length screen build tensors large-steps async-steps spikes. On a machine without Go, it uses
# a bin/ that was built elsewhere.
bench: $(if $(shell command -v $(GO)),bench-build) ## Measure the costs in docs/performance.md
	$(if $(SUDO),$(SUDO) env "PATH=$$PATH") bin/gpumemtop-bench $(BENCHFLAGS) $(SECTIONS)
ifneq ($(and $(shell command -v $(GO)),$(if $(SECTIONS),,all)),)
	$(GO) test -run '^$$' -bench . -benchmem -cpu 1 ./loader ./internal/tracer ./internal/ledger ./internal/stream/recording ./tui
endif

.PHONY: bench-build
bench-build: setup
	@scripts/install-packages.sh test/bench/packages.txt
	@$(MAKE) --no-print-directory build
	$(GO) build -ldflags='-s -w' -o bin/gpumemtop-bench ./test/bench
