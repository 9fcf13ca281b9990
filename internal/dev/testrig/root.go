package testrig

import (
	"flag"
	"os"
	"testing"
)

// NeedRoot skips a test under -short, and otherwise fails it unless we are root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs root")
	}
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root: run make test, or leave it out with -short")
	}
}

// SkipAllIfShort is for the TestMain of a package whose every test needs root.
func SkipAllIfShort() {
	if flag.Parse(); testing.Short() {
		os.Exit(0)
	}
}
