.PHONY: lint-python

# The programs that import PyTorch and the like are checked without them. The oldest Python they run on is 3.10.
lint-python:
	@scripts/install-packages.sh scripts/packages/python.txt
	mypy --python-version 3.10 --disallow-untyped-defs --disallow-incomplete-defs --ignore-missing-imports \
		--no-site-packages --cache-dir .tools/mypy $$(git ls-files '*.py')
