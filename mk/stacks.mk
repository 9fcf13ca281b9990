.PHONY: test-pythons

# Checks Python stacks on other interpreters too: make test-pythons PYTHONS="/opt/a/bin/python3 ..."
test-pythons:
	$(SUDO) env "PATH=$$PATH" GPUMEMTOP_PYTHONS="$(PYTHONS)" $(GO) test -count=1 -run Python ./test/stacks ./internal/stacks/cpython
