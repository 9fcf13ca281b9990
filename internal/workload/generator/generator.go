// Package generator starts gpumemtop-workload, the program that makes OpenCL
// calls on gpumemtop's behalf. It does not link OpenCL itself.
package generator

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
)

// Name is the generator's file name.
const Name = "gpumemtop-workload"

// Generator is an executable that is known to start.
type Generator struct {
	path string
	user *invoker.User // nil where our own rights are the user's
}

// Find returns the generator beside the running program. PATH is never searched,
// since we may be root.
func Find() (*Generator, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", Name, err)
	}
	return At(filepath.Join(filepath.Dir(self), Name))
}

// At checks that the invoking user can run the generator at path.
func At(path string) (*Generator, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%s must lie beside gpumemtop; `make build` makes both: %w", Name, err)
	}
	user, err := invoker.Sudoer()
	if err != nil {
		return nil, err
	}
	g := &Generator{path: path, user: user}
	var problem bytes.Buffer
	probe := g.Command("--version")
	probe.Stderr = &problem
	output, err := probe.Output()
	switch {
	case err != nil && strings.Contains(problem.String(), "libOpenCL"):
		return nil, fmt.Errorf("%s needs an OpenCL loader and runtime; on Debian or Ubuntu, install ocl-icd-libopencl1 and pocl-opencl-icd", Name)
	case err != nil:
		return nil, fmt.Errorf("the invoking user cannot run %s: %s", path, cmp.Or(strings.TrimSpace(problem.String()), err.Error()))
	case !strings.HasSuffix(strings.TrimSpace(string(output)), " "+version.Number):
		return nil, fmt.Errorf("%s is not of version %s: install the one that came with this gpumemtop", path, version.Number)
	}
	return g, nil
}

// Command runs the generator as the invoking user.
func (g *Generator) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(g.path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if g.user != nil {
		cmd.Env, cmd.SysProcAttr.Credential = g.user.Environ(), &g.user.Credential
	}
	return cmd
}

// Exec replaces this process with the generator, as the invoking user. It returns
// only on failure.
func (g *Generator) Exec(args ...string) error {
	cmd := g.Command(args...)
	if g.user != nil {
		if err := become(g.user.Credential); err != nil {
			return fmt.Errorf("take the rights of user %q: %w", g.user.Name, err)
		}
	}
	return fmt.Errorf("run %s: %w", g.path, syscall.Exec(g.path, cmd.Args, cmd.Environ()))
}

func become(user syscall.Credential) error {
	groups := make([]int, len(user.Groups))
	for i, group := range user.Groups {
		groups[i] = int(group)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(user.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(user.Uid))
}

// Start starts a command that cannot outlive this process. The channel gives the
// result of its Wait, and is then closed.
func Start(cmd *exec.Cmd) (<-chan error, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started, ended := make(chan error), make(chan error, 1)
	go func() {
		// The kernel sends that signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(ended)
		err := cmd.Start()
		started <- err
		if err == nil {
			ended <- cmd.Wait()
		}
	}()
	return ended, <-started
}
