package procs

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// ".../uid_1000/job_42/step_0" in cgroup v1, ".../slurmstepd.scope/job_42/step_0/user/task_0" in v2.
	// A path may be only its last components, so a step is evidence enough.
	slurmPattern = regexp.MustCompile(`(?:^|/)job_(\d+)/step_|(?:slurmstepd\.scope|uid_\d+)/job_(\d+)|slurmstepd\.scope/(\w+)/step_`)
	unitPattern  = regexp.MustCompile(`^[^/]+\.(?:service|scope)$`)
	// managerPattern matches the units that hold a service manager, and so say nothing of the work.
	managerPattern = regexp.MustCompile(`^(?:init\.scope|user@\d+\.service)$`)
)

// JobOf names the Slurm job ("slurm:42") or else the systemd unit ("train.service") that
// a process's cgroups belong to. It returns "" if there is neither.
func JobOf(cgroupPaths ...string) string {
	for _, path := range cgroupPaths {
		if match := slurmPattern.FindStringSubmatch(path); match != nil {
			return "slurm:" + strings.Join(match[1:], "")
		}
	}
	for _, path := range cgroupPaths {
		if unit := innermostUnit(path); unit != "" {
			return clip(unit)
		}
	}
	return ""
}

// innermostUnit passes over a container's own scope, which only repeats the container's ID.
func innermostUnit(path string) string {
	for _, component := range slices.Backward(strings.Split(path, "/")) {
		if wholeIDPattern.MatchString(component) {
			return ""
		}
		if unitPattern.MatchString(component) && !managerPattern.MatchString(component) {
			return component
		}
	}
	return ""
}
