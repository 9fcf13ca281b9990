# The oldest C library that the agent is promised to load into, for test/agent.

.PHONY: setup-agent
setup-test: setup-agent

setup-agent:
	@scripts/fetch-conda.sh .tools/glibc-2.28 --no-deps sysroot_linux-64=2.28
