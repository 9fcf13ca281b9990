package serve_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// Podman keeps its files in its usual places, but on mounts that end with the script.
const inPodman = `set -e
gpumemtop=$0 dir=$1 cgroup=$2
for place in /var/lib /run /dev/shm; do mount -t tmpfs none $place; done
podman() { command podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none --network-config-dir "$dir/net" "$@"; }
mkdir "$dir/root"
mkfifo "$dir/orders"
ln -s usr/lib usr/lib64 "$dir/root"
trap 'podman rm --force --time 0 trainer >&2' EXIT
podman run --detach --name trainer --network none --cgroup-parent "$cgroup" --ulimit nofile=1024:1024 \
	--ulimit nproc=1024:1024 --volume /usr:/usr:ro --volume /etc/OpenCL:/etc/OpenCL:ro --volume "$dir:/work" --env POCL_CACHE_DIR=/work \
	--rootfs "$dir/root" /usr/bin/sh -c 'exec /work/holder 0<>/work/orders' >&2
echo +1000 >"$dir/orders"
until podman logs trainer | grep -q done; do sleep 0.1; done
"$gpumemtop" report -p "$(podman inspect --format '{{.State.Pid}}' trainer)" -d 1ms --format json`

func TestAContainerOfPodmanHasItsName(t *testing.T) {
	t.Parallel()
	dir, cgroup := t.TempDir(), fmt.Sprint("/gpumemtop-test-", os.Getpid())
	testrig.Compile(t, dir+"/holder", "testdata/holder.c", "-lOpenCL")
	t.Cleanup(func() {
		testrig.Eventually(t, "the end of the cgroups", func() bool {
			var left []string
			for _, pattern := range []string{cgroup + "/conmon", "/*" + cgroup + "/conmon", cgroup, "/*" + cgroup} {
				found, _ := filepath.Glob("/sys/fs/cgroup" + pattern)
				left = append(left, found...)
			}
			return !slices.ContainsFunc(left, func(path string) bool { return os.Remove(path) != nil })
		})
	})
	document := testrig.Parse(
		t,
		testrig.Must(t, exec.Command("unshare", "--mount", "sh", "-c", inPodman, testrig.Binary(t), dir, cgroup)),
	)
	if len(document.Processes) != 1 {
		t.Fatalf("got %+v", document.Processes)
	}
	if container := document.Processes[0].Container; container == nil || container.Name == nil || *container.Name != "trainer" {
		t.Errorf("the container is %+v", container)
	}
}
