# Installing and packaging, and the checks that take too long for `make test`.

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/cli/version/version.go)
NFPM = $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
SOAK_TIME ?= 10m

.PHONY: install uninstall dist reference soak test-install

# sudo often has no Go on its PATH: it then installs what `make build` left.
install: $(if $(shell command -v $(GO)),build)
	packaging/install.sh "$(DESTDIR)" "$(PREFIX)"

uninstall:
	packaging/install.sh --remove "$(DESTDIR)" "$(PREFIX)"

dist: build
	NFPM="$(NFPM)" packaging/dist.sh $(VERSION)

# Rewrites docs/commands.md and the man page, and adds what is new to api.txt.
reference:
	$(GO) test ./cmd/gpumemtop -run '^TestReference' -count=1 -update-reference

soak:
	$(GO) test -c -tags soak -o bin/soak.test ./test/serve
	cd test/serve && $(SUDO) env "PATH=$$PATH" ../../bin/soak.test -test.run '^TestSoak$$' -test.v -soak $(SOAK_TIME)

test-install: dist
	$(SUDO) env "PATH=$$PATH" packaging/test-install.sh dist/gpumemtop_$(VERSION)_amd64.deb
