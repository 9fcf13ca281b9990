# `make demo` and `make test` install what Debian 12 lacks; `make build` needs only Go,
# a C compiler and OpenCL's headers.

GO ?= go
GOLANGCI_LINT_VERSION = 2.15.0
GOLANGCI_LINT = $(shell scripts/find-linter.sh $(GOLANGCI_LINT_VERSION))
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
# go-opencl does not say which OpenCL it is for, and the headers would remark on it.
export CGO_CPPFLAGS = -DCL_TARGET_OPENCL_VERSION=300

.PHONY: build generate clean

build:
	$(GO) build -ldflags='-s -w' -o bin/ ./cmd/...

generate:
	$(GO) generate ./internal/source/probes

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
