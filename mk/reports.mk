.PHONY: lint-js bench-recording fuzz-recording

# The HTML report's script has its types in JSDoc comments.
lint-js:
	tsc -p internal/report/html

bench-recording:
	$(GO) test -run '^$$' -bench . ./internal/recording

FUZZTIME ?= 30s
fuzz-recording:
	for target in Reader Record Block; do \
		$(GO) test -run '^$$' -fuzz "^Fuzz$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./internal/recording || exit; \
	done
