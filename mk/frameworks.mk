# The frameworks' own libraries, against which test/frameworks checks the hooked symbols.

.PHONY: setup-frameworks
setup-test: setup-frameworks

setup-frameworks: .tools/frameworks/pytorch-1.13
	@scripts/fetch-conda.sh .tools/frameworks/conda --no-deps 'libtorch=2.10=cpu_generic*' 'libtensorflow_framework=2.19=cpu*' cupy-core=14

# Installing the package would bring OpenCV and FFmpeg along.
.tools/frameworks/pytorch-1.13: | setup-packages
	@mkdir -p $(@D)
	@work=$$(mktemp -d) && chmod 777 $$work && (cd $$work && apt-get download -qq libtorch1.13 && dpkg -x *.deb files) && \
		mv $$work/files $@ && rm -r $$work
