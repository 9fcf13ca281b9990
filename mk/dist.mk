# Installing and packaging, and the checks that take too long for `make test`.

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/cli/version/version.go)
NFPM = $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
SOAK_TIME ?= 10m
HOST_ARCH = $(shell $(GO) env GOHOSTARCH)
ARCH ?= $(HOST_ARCH)
CROSS = $(filter-out $(HOST_ARCH),$(ARCH))

.PHONY: install uninstall dist reference soak test-install

# sudo often has no Go on its PATH: it then installs what `make build` left.
install: $(if $(shell command -v $(GO)),build) ## Install under PREFIX (/usr/local)
	packaging/install.sh "$(DESTDIR)" "$(PREFIX)"

uninstall: ## Remove what `make install` placed
	packaging/install.sh --remove "$(DESTDIR)" "$(PREFIX)"

dist: build $(if $(shell command -v $(GO)),$(addprefix build-,$(CROSS))) ## Make a .deb and a tarball in dist/ (ARCH=arm64 for Arm)
	NFPM="$(NFPM)" packaging/dist.sh $(VERSION) $(ARCH) bin$(addprefix /,$(CROSS))

reference: ## Rewrite docs/commands.md and the man page, and add what is new to api.txt
	$(GO) test ./cmd/gpumemtop -run '^TestReference' -count=1 -update-reference

soak: ## Check that serve stays flat over SOAK_TIME (10m)
	$(GO) test -c -tags soak -o bin/soak.test ./test/serve
	cd test/serve && $(SUDO) env "PATH=$$PATH" ../../bin/soak.test -test.run '^TestSoak$$' -test.v -soak $(SOAK_TIME)

test-install: dist ## Install the .deb and a clone on overlays, and verify each
	$(SUDO) env "PATH=$$PATH" packaging/test-install.sh dist/gpumemtop_$(VERSION)_$(ARCH).deb
