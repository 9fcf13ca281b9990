.PHONY: lint-python

# The programs that import PyTorch and the like are checked without them. The oldest Python they run on is 3.10.
MYPY = mypy --python-version 3.10 --disallow-untyped-defs --disallow-incomplete-defs --ignore-missing-imports \
	--no-site-packages --no-error-summary --cache-dir .tools/mypy

# One folder at a time, since files in different folders share names.
lint-python:
	@scripts/install-packages.sh scripts/packages/python.txt
	for folder in $(sort $(dir $(shell git ls-files '*.py'))); do $(MYPY) $$folder*.py || exit; done
