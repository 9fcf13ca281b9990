// Package testrig builds and runs the real programs for end-to-end tests.
package testrig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root returns the top folder of the source tree.
func Root() string { return root }

// root is found at the start, while the working folder is still the tested package's.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// scratch lasts for the whole test program, and anyone may read it.
var scratch string

// Main runs a package's tests and then removes what was built for them. Every
// package that uses Binary or SharedDir calls it from TestMain.
func Main(m *testing.M) { runThenClean(m.Run) }

func runThenClean(run func() int) {
	dir, err := publicTempDir()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	scratch = dir
	// Under `sudo make test`, gpumemtop would take the rights of whoever typed it.
	for _, name := range []string{"SUDO_UID", "SUDO_GID", "SUDO_USER"} {
		_ = os.Unsetenv(name)
	}
	// PoCL would otherwise leave its cache in the home folder.
	_ = os.Setenv("POCL_CACHE_DIR", filepath.Join(dir, "pocl"))
	status := run()
	if err := os.RemoveAll(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func publicTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "gpumemtop-test-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// SharedDir returns a folder for what several tests of a package use.
func SharedDir(t testing.TB) string {
	t.Helper()
	if scratch == "" {
		t.Fatal("TestMain must call testrig.Main")
	}
	return scratch
}

// PublicDir is t.TempDir, but other users can read it.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := publicTempDir()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// provide puts the programs where tests can run them as other users, who may not be
// able to enter the source tree.
var provide = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", scratch+"/", "./cmd/...")
	if built := os.Getenv("GPUMEMTOP_BIN"); built != "" {
		cmd = exec.Command("install", filepath.Join(built, "gpumemtop"), filepath.Join(built, "gpumemtop-workload"), scratch)
	}
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
})

// Binary returns the path of gpumemtop, with gpumemtop-workload beside it. They
// are built on first use, unless GPUMEMTOP_BIN names a folder that has them. Tests of
// the built programs load probes, so they need root.
func Binary(t testing.TB) string {
	t.Helper()
	NeedRoot(t)
	dir := SharedDir(t)
	if err := provide(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "gpumemtop")
}

// Compile builds C, or C++ if a source ends in .cc, into output and returns that
// path. The arguments are sources and flags, in the compiler's order.
func Compile(t testing.TB, output string, args ...string) string {
	t.Helper()
	compiler := "gcc"
	for _, arg := range args {
		if strings.HasSuffix(arg, ".cc") {
			compiler = "g++"
		}
	}
	flags := []string{"-Wall", "-Werror", "-g", "-O2", "-pthread", "-DCL_TARGET_OPENCL_VERSION=300", "-o", output}
	Must(t, exec.Command(compiler, append(flags, args...)...))
	return output
}
