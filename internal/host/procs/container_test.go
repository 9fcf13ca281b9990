package procs

import (
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	id       = "3f4a9c0d1e2b5a6978c7d6e5f40312233445566778899aabbccddeeff0011223"
	otherID  = "aaaabbbbccccddddeeeeffff0000111122223333444455556666777788889999"
	podUID   = "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"
	podSlice = "kubepods-besteffort-pod0b1c2d3e_4f50_6172_8394_a5b6c7d8e9f0.slice"
)

var cutComponent = (podSlice + ":cri-containerd:" + id)[:127]

func TestReadClues(t *testing.T) {
	plain, inPod, rootless := containerClues{id: id}, containerClues{id: id, podUID: podUID}, containerClues{id: id, owner: "1000"}
	for path, want := range map[string]containerClues{
		"/docker/" + id:                                        plain,
		"/system.slice/docker-" + id + ".scope":                plain,
		"/system.slice/docker-" + id + ".scope/init.scope":     plain,
		"/../docker-" + id + ".scope":                          plain,
		"/system.slice/nerdctl-" + id + ".scope":               plain,
		"/machine.slice/libpod-" + id + ".scope/container":     plain,
		"/libpod_parent/libpod-" + id:                          plain,
		"/system.slice/app.service/libpod-payload-" + id:       plain,
		"/docker/" + otherID + "/docker/" + id:                 plain,
		id:                                                     plain,
		"/kubepods/burstable/pod" + podUID + "/" + id:          inPod,
		"/kubepods/pod" + podUID + "/crio-" + id:               inPod,
		podSlice + "/cri-containerd-" + id + ".scope":          inPod,
		podSlice + "/crio-" + id + ".scope/container":          inPod,
		"/system.slice/" + podSlice + ":cri-containerd:" + id:  inPod,
		"/system.slice/" + cutComponent:                        {id: id[:46], podUID: podUID},
		"user@1000.service/user.slice/libpod-" + id + ".scope": rootless,

		"/":                            {},
		"/system.slice/docker.service": {},
		"/user.slice/user-1000.slice/session-3.scope":   {},
		"/machine.slice/libpod-conmon-" + id + ".scope": {},
		podSlice + "/crio-conmon-" + id + ".scope":      {},
		"/jobs/" + id[:32]:                              {},
		"/jobs/" + id + "0":                             {},
	} {
		if got, inside := readClues(path); got != want || inside != (want.id != "") {
			t.Errorf("%s: got %+v, %v; want %+v", path, got, inside, want)
		}
	}
}

func TestContainerOfTakesAnyHierarchy(t *testing.T) {
	paths := cgroupPaths("9:name=systemd:/\n4:cpu,cpuacct:/docker/" + id + "\n0::/\n")
	if got := ContainerOf(paths...); got == nil || *got != (events.Container{ID: id}) {
		t.Errorf("got %+v", got)
	}
	if got := ContainerOf("/", "/init.scope"); got != nil {
		t.Errorf("outside a container: %+v", got)
	}
}

func TestNameContainer(t *testing.T) {
	const (
		docker     = `{"ID":"` + id + `","Name":"/web","Config":{"Labels":null}}`
		dockershim = `{"Name":"/k8s_x","Config":{"Labels":{"io.kubernetes.container.name":"train","io.kubernetes.pod.name":"job-0","io.kubernetes.pod.namespace":"ml"}}}`
		containerd = `{"annotations":{"io.kubernetes.cri.container-name":"train","io.kubernetes.cri.sandbox-name":"job-0","io.kubernetes.cri.sandbox-namespace":"ml"}}`
		crio       = `{"annotations":{"io.kubernetes.container.name":"train","io.kubernetes.pod.name":"job-0","io.kubernetes.pod.namespace":"ml"}}`
		podman     = `[{"id":"` + otherID + `","names":["other"]},{"id":"` + id + `","names":["web"]}]`
		passwd     = "root:x:0:0::/root:/bin/sh\nana:x:1000:1000::/home/ana:/bin/sh\n"
		tasks      = "/io.containerd.runtime.v2.task/"
	)
	type files = map[string]string
	named, inPod := events.Container{ID: id, Name: "web"}, events.Container{ID: id, Name: "train", Pod: "job-0", Namespace: "ml"}
	for name, test := range map[string]struct {
		cgroup string
		files  files
		want   events.Container
	}{
		"Docker":           {id, files{"var/lib/docker/containers/" + id + "/config.v2.json": docker}, named},
		"Docker elsewhere": {id, files{"etc/docker/daemon.json": `{"data-root":"/big"}`, "big/containers/" + id + "/config.v2.json": docker}, named},
		"cri-dockerd":      {id, files{"var/lib/docker/containers/" + id + "/config.v2.json": dockershim}, inPod},
		"rootless Docker": {
			"user@1000.service/docker-" + id + ".scope",
			files{"etc/passwd": passwd, "home/ana/.local/share/docker/containers/" + id + "/config.v2.json": docker}, named,
		},
		"containerd":      {id, files{"run/containerd" + tasks + "k8s.io/" + id + "/config.json": containerd}, inPod},
		"k3s, the ID cut": {cutComponent, files{"run/k3s/containerd" + tasks + "k8s.io/" + id + "/config.json": containerd}, inPod},
		"nerdctl":         {id, files{"run/containerd" + tasks + "default/" + id + "/config.json": `{"annotations":{"nerdctl/name":"web"}}`}, named},
		"CRI-O":           {id, files{"var/lib/containers/storage/overlay-containers/" + id + "/userdata/config.json": crio}, inPod},
		"Podman":          {id, files{"var/lib/containers/storage/overlay-containers/containers.json": podman}, named},
		"Podman elsewhere": {
			id, files{"etc/containers/storage.conf": "[storage]\r\ngraphroot = \"/big\"\r\n", "big/vfs-containers/volatile-containers.json": podman}, named,
		},
		"rootless Podman, its user cut off": {
			"libpod-" + id + ".scope/container",
			files{"etc/passwd": passwd, "run/user/1000/bus": "", "home/ana/.local/share/containers/storage/overlay-containers/containers.json": podman}, named,
		},
		"the kubelet's logs": {id, files{"var/log/containers/job-0_ml_train-" + id + ".log": ""}, inPod},
		"the pod alone": {
			podSlice + "/" + id, files{"var/log/pods/ml_job-0_" + podUID + "/x": ""}, events.Container{ID: id, Pod: "job-0", Namespace: "ml"},
		},
		"a malformed file":    {id, files{"var/lib/docker/containers/" + id + "/config.v2.json": docker[:len(docker)-1]}, events.Container{}},
		"another's file only": {id, files{"var/lib/docker/containers/" + otherID + "/config.v2.json": docker}, events.Container{}},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeFiles(t, root, test.files)
			clues, _ := readClues(test.cgroup)
			if got, found := nameContainer(nodeRoot(root), clues); got != test.want || found != (test.want.ID != "") {
				t.Errorf("got %+v, %v; want %+v", got, found, test.want)
			}
		})
	}
}

// The clues become parts of paths, so they must hold nothing but digits and dashes.
func FuzzReadClues(f *testing.F) {
	f.Add("user@1000.service/" + podSlice + "/crio-" + id + ".scope")
	f.Add(cutComponent)
	f.Fuzz(func(t *testing.T, path string) {
		clues, _ := readClues(path)
		if strings.Trim(clues.id+clues.podUID+clues.owner, "0123456789abcdef-") != "" {
			t.Errorf("got %+v", clues)
		}
	})
}
