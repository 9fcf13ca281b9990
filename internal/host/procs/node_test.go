package procs

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// In a PID namespace of the test's own, process 1 stands for the host's: it has the
// node's files as its root. Its child stands for us in a container.
func TestNamesComeFromTheRootOfProcess1(t *testing.T) {
	testrig.NeedRoot(t)
	rerun := func(role string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "PROCS_TEST_ROLE="+role), os.Stdout, os.Stderr
		return cmd
	}
	switch os.Getenv("PROCS_TEST_ROLE") {
	case "":
		node := t.TempDir()
		writeFiles(t, node, map[string]string{
			"etc/passwd": "ana:x:65534:65534::/home/ana:/bin/sh\n",
			"data/docker/containers/" + id + "/config.v2.json": `{"Name":"/web"}`,
			"var/lib/other": "",
		})
		must(t, os.Symlink("/data/docker", node+"/var/lib/docker"))
		host := rerun("host")
		host.Env = append(host.Env, "PROCS_TEST_NODE="+node)
		host.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
		must(t, host.Run())
	case "host":
		must(t, unix.Mount("proc", "/proc", "proc", 0, ""))
		container := rerun("container")
		_, proceed := start(t, container)
		must(t, unix.Chroot(os.Getenv("PROCS_TEST_NODE")))
		must(t, proceed.Close())
		must(t, container.Wait())
	case "container":
		_, _ = io.ReadAll(os.Stdin)
		waitFor(t, "the host's names", func() bool { return UserName(65534) == "ana" && ContainerOf("/docker/"+id).Name == "web" })
	}
}
