.PHONY: screenshot bench-screen

# Takes a minute, and rewrites the pictures in docs/.
screenshot: build
	$(SUDO) scripts/capture-screen.sh

bench-screen:
	$(GO) test -run '^$$' -bench Keys -benchtime 48x ./tui
	$(GO) test -run '^$$' -bench Idle ./tui
