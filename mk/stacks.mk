.PHONY: test-pythons

# The newest CPython, beside Debian's.
setup-test: .tools/python315
.tools/python315:
	scripts/fetch-conda.sh $@ python=3.15

test-pythons: ## check Python stacks on other interpreters too: PYTHONS="/opt/a/bin/python3 ..."
	$(SUDO) env "PATH=$$PATH" GPUMEMTOP_PYTHONS="$(PYTHONS)" $(GO) test -count=1 -run Python ./test/stacks ./internal/stacks/cpython
