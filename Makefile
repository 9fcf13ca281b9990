# `make demo` and `make test` install what Debian 12 lacks; `make build` needs only Go,
# a C compiler and OpenCL's headers.

GO ?= go
GOLANGCI_LINT_VERSION = 2.15.0
GOLANGCI_LINT = $(shell scripts/find-linter.sh $(GOLANGCI_LINT_VERSION))
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
# go-opencl does not say which OpenCL it is for, and the headers would remark on it.
export CGO_CPPFLAGS = -DCL_TARGET_OPENCL_VERSION=300

.PHONY: build help generate clean

build: ## Build both programs into bin/
	$(GO) build -ldflags='-s -w' -o bin/ ./cmd/...

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | sort | expand -t 18

generate: ## Rebuild the committed probes and agent, with clang 16
	$(GO) generate ./internal/source/...

clean: ## Remove bin/ and dist/
	rm -rf bin dist

include $(wildcard mk/*.mk)
