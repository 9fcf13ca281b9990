.PHONY: test-gpu

# Needs an NVIDIA GPU, nvcc, and a Python with PyTorch, CuPy and JAX. On a machine
# without Go it uses the bin/ that `make build` made elsewhere.
# CHECKS names the checks to run; `test/gpu/run.py --list` lists them.
test-gpu: $(if $(shell command -v $(GO)),build) ## Run the checks that need an NVIDIA GPU
	$(if $(SUDO),$(SUDO) env "PATH=$$PATH") python3 -B test/gpu/run.py $(CHECKS)
