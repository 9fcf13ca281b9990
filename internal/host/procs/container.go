package procs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	containerIDLength = 64
	// cutComponentLength is where the probes cut a component of a cgroup's path.
	cutComponentLength = 127
)

var (
	// "ID", "docker-ID.scope", "libpod-payload-ID", "….slice:cri-containerd:ID"
	wholeIDPattern = regexp.MustCompile(`(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$`)
	cutIDPattern   = regexp.MustCompile(`:([0-9a-f]{12,63})$`)
	// "podUID", "kubepods-burstable-podUID.slice"; a static pod's UID has no dashes.
	podPattern   = regexp.MustCompile(`(?:^|[-/])pod([0-9a-f_-]{32,36})(?:\.slice|/)`)
	ownerPattern = regexp.MustCompile(`(?:^|/)user[-@](\d{1,10})\.(?:slice|service)/`)
)

// containerClues is what a cgroup's path tells about its container.
type containerClues struct {
	id     string // or the start of it
	podUID string
	owner  string // the UID that a rootless runtime runs as
}

var containers = newLookupCache(func(clues containerClues) (events.Container, bool) {
	for _, root := range nodeRoots() {
		if container, found := nameContainer(root, clues); found {
			return container, true
		}
	}
	return events.Container{}, false
})

// ContainerOf returns the container that any of a process's cgroups belongs to, or
// nil. A path may be only its last components, each cut to 127 bytes.
func ContainerOf(cgroupPaths ...string) *events.Container {
	for _, path := range cgroupPaths {
		clues, inside := readClues(path)
		if !inside {
			continue
		}
		if container, found := containers.get(clues); found {
			return &container
		}
		return &events.Container{ID: clues.id}
	}
	return nil
}

// readClues takes the innermost container, for they nest.
func readClues(path string) (containerClues, bool) {
	for _, component := range slices.Backward(strings.Split(path, "/")) {
		// conmon watches a container from outside, in a cgroup named after it.
		if strings.Contains(component, "conmon-") {
			continue
		}
		id := firstGroup(wholeIDPattern, component)
		if id == "" && len(component) == cutComponentLength {
			id = firstGroup(cutIDPattern, component)
		}
		if id != "" {
			podUID := strings.ReplaceAll(firstGroup(podPattern, path), "_", "-")
			return containerClues{id: id, podUID: podUID, owner: firstGroup(ownerPattern, path)}, true
		}
	}
	return containerClues{}, false
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
