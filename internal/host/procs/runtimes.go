package procs

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	maxNameBytes = 253 // Kubernetes's own limit
	// maxOwnersTried bounds the search for a rootless container whose user is unknown.
	maxOwnersTried = 64
)

// nameContainer reads the files that container runtimes and the kubelet keep.
func nameContainer(root nodeRoot, clues containerClues) (events.Container, bool) {
	for _, find := range []func(nodeRoot, containerClues) events.Container{
		fromDocker, fromContainerd, fromContainersStorage, fromContainerLogs, fromPodLogs, fromRootless,
	} {
		if found := find(root, clues); isNamed(found) {
			found.Name, found.Pod, found.Namespace = clip(found.Name), clip(found.Pod), clip(found.Namespace)
			return found, true
		}
	}
	return events.Container{}, false
}

func isNamed(container events.Container) bool { return container.Name != "" || container.Pod != "" }

func clip(name string) string { return strings.Clone(name[:min(len(name), maxNameBytes)]) }

// idIn returns the whole ID, from a folder that has an entry for each container.
func (c containerClues) idIn(root nodeRoot, dir string) string {
	if len(c.id) < containerIDLength {
		for _, name := range root.list(dir) {
			if strings.HasPrefix(name, c.id) {
				return name
			}
		}
	}
	return c.id
}

// fromLabels reads Docker's labels or an OCI bundle's annotations.
func fromLabels(id string, labels map[string]string) events.Container {
	return events.Container{
		ID:        id,
		Name:      cmp.Or(labels["io.kubernetes.cri.container-name"], labels["io.kubernetes.container.name"], labels["nerdctl/name"]),
		Pod:       cmp.Or(labels["io.kubernetes.cri.sandbox-name"], labels["io.kubernetes.pod.name"]),
		Namespace: cmp.Or(labels["io.kubernetes.cri.sandbox-namespace"], labels["io.kubernetes.pod.namespace"]),
	}
}

func fromBundle(root nodeRoot, id, bundle string) events.Container {
	type spec struct{ Annotations map[string]string }
	return fromLabels(id, readJSON[spec](root, path.Join(bundle, "config.json")).Annotations)
}

func fromDocker(root nodeRoot, clues containerClues) events.Container {
	type daemon struct {
		DataRoot string `json:"data-root"`
	}
	configured := cmp.Or(readJSON[daemon](root, "/etc/docker/daemon.json").DataRoot, "/var/lib/docker")
	return cmp.Or(
		fromDockerData(root, clues, configured),
		fromDockerData(root, clues, "/var/snap/docker/common/var-lib-docker"))
}

func fromDockerData(root nodeRoot, clues containerClues, dataRoot string) events.Container {
	type config struct {
		Name   string
		Config struct{ Labels map[string]string }
	}
	dir := path.Join(dataRoot, "containers")
	id := clues.idIn(root, dir)
	stored := readJSON[config](root, path.Join(dir, id, "config.v2.json"))
	if stored.Name == "" {
		return events.Container{}
	}
	container := fromLabels(id, stored.Config.Labels)
	container.Name = cmp.Or(container.Name, strings.TrimPrefix(stored.Name, "/"))
	return container
}

var containerdStates = []string{
	"/run/containerd", "/run/k3s/containerd", "/run/k0s/containerd", "/var/snap/microk8s/common/run/containerd",
}

func fromContainerd(root nodeRoot, clues containerClues) events.Container {
	for _, state := range containerdStates {
		tasks := path.Join(state, "io.containerd.runtime.v2.task")
		for _, namespace := range root.list(tasks) {
			id := clues.idIn(root, path.Join(tasks, namespace))
			if container := fromBundle(root, id, path.Join(tasks, namespace, id)); isNamed(container) {
				return container
			}
		}
	}
	return events.Container{}
}

var graphRootPattern = regexp.MustCompile(`(?m)^\s*graphroot\s*=\s*"([^"]+)"`)

// fromContainersStorage covers CRI-O and Podman, which share a store.
func fromContainersStorage(root nodeRoot, clues containerClues) events.Container {
	configured := firstGroup(graphRootPattern, string(root.read("/etc/containers/storage.conf")))
	return fromStore(root, clues, cmp.Or(configured, "/var/lib/containers/storage"))
}

func fromStore(root nodeRoot, clues containerClues, store string) events.Container {
	type record struct {
		ID    string
		Names []string
	}
	for _, driver := range root.list(store) {
		if !strings.HasSuffix(driver, "-containers") {
			continue
		}
		dir := path.Join(store, driver)
		id := clues.idIn(root, dir)
		if container := fromBundle(root, id, path.Join(dir, id, "userdata")); isNamed(container) {
			return container
		}
		for _, index := range []string{"containers.json", "volatile-containers.json"} {
			for _, stored := range readJSON[[]record](root, path.Join(dir, index)) {
				if stored.ID == id && len(stored.Names) > 0 {
					return events.Container{ID: id, Name: stored.Names[0]}
				}
			}
		}
	}
	return events.Container{}
}

var containerLogPattern = regexp.MustCompile(`^([^_]+)_([^_]+)_(.+)-([0-9a-f]{64})\.log$`)

// fromContainerLogs reads the kubelet's links, POD_NAMESPACE_CONTAINER-ID.log.
func fromContainerLogs(root nodeRoot, clues containerClues) events.Container {
	for _, name := range root.list("/var/log/containers") {
		if !strings.Contains(name, "-"+clues.id) {
			continue
		}
		if parts := containerLogPattern.FindStringSubmatch(name); parts != nil {
			return events.Container{ID: parts[4], Name: parts[3], Pod: parts[1], Namespace: parts[2]}
		}
	}
	return events.Container{}
}

// fromPodLogs reads the kubelet's folders, NAMESPACE_POD_UID.
func fromPodLogs(root nodeRoot, clues containerClues) events.Container {
	if clues.podUID == "" {
		return events.Container{}
	}
	for _, name := range root.list("/var/log/pods") {
		if parts := strings.Split(name, "_"); len(parts) == 3 && parts[2] == clues.podUID {
			return events.Container{ID: clues.id, Pod: parts[1], Namespace: parts[0]}
		}
	}
	return events.Container{}
}

// fromRootless looks in the home of the cgroup's owner or, where the path is too
// short to tell, in those of the users who are logged in.
func fromRootless(root nodeRoot, clues containerClues) events.Container {
	owners := []string{clues.owner}
	if clues.owner == "" {
		owners = root.list("/run/user")
	}
	for _, uid := range owners[:min(len(owners), maxOwnersTried)] {
		owner, found := findAccount(root, uid)
		if !found {
			continue
		}
		data := path.Join(owner.home, ".local/share")
		container := cmp.Or(
			fromStore(root, clues, path.Join(data, "containers/storage")),
			fromDockerData(root, clues, path.Join(data, "docker")))
		if isNamed(container) {
			return container
		}
	}
	return events.Container{}
}
