.PHONY: lint-js bench-recording fuzz-recording

# The HTML report's script has its types in JSDoc comments.
lint-js:
	tsc -p internal/views/report/html

bench-recording:
	$(GO) test -run '^$$' -bench . ./internal/stream/recording

FUZZTIME ?= 30s
fuzz-recording:
	for target in Reader Record Block; do \
		$(GO) test -run '^$$' -fuzz "^Fuzz$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./internal/stream/recording || exit; \
	done
