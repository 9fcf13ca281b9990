package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// maxProcessSeries is room for about 400 processes.
const maxProcessSeries = 5000

// addProcesses takes the living, the largest first, while there is room.
func (s *series) addProcesses(processes []snapshot.Process) {
	var living []*snapshot.Process
	for i := range processes {
		if !processes[i].Exited && report.Listed(&processes[i]) {
			living = append(living, &processes[i])
		}
	}
	slices.SortStableFunc(living, func(a, b *snapshot.Process) int { return cmp.Compare(weight(b), weight(a)) })
	limit := len(*s) + maxProcessSeries
	for len(living) > 0 {
		before := len(*s)
		if s.addProcess(living[0]); len(*s) > limit {
			*s = (*s)[:before]
			break
		}
		living = living[1:]
	}
	s.add(omittedProcesses, uint64(len(living)))
}

func weight(process *snapshot.Process) uint64 {
	if process.DriverBytes != nil {
		return max(*process.DriverBytes, process.MinutePeak)
	}
	return max(process.Memory.Outstanding, process.MinutePeak)
}

func labelsOf(process *events.Process) []string {
	const shortIDLength = 12
	container := cmp.Or(process.Container, &events.Container{})
	name := cmp.Or(container.Name, container.ID[:min(len(container.ID), shortIDLength)])
	return []string{strconv.Itoa(process.PID), label(process.Name), label(process.User), label(name), label(container.Pod), label(container.Namespace)}
}

func (s *series) addProcess(process *snapshot.Process) {
	labels := labelsOf(&process.Process)
	s.addIfKnown(processAccount.driver, process.DriverBytes, labels...)
	for device, bytes := range process.DriverByDevice {
		s.add(driverByDevice, bytes, withLabel(labels, label(device))...)
	}
	var complete uint64
	if process.Traced && len(process.Gaps) == 0 {
		complete = 1
	}
	s.add(processComplete, complete, labels...)
	if !process.Traced {
		return
	}
	s.addUsage(processAccount, process.Memory, process.MinutePeak, labels...)
	s.add(processObjects, process.Objects, labels...)
	var failed uint64
	for i := range process.Failures {
		failed += process.Failures[i].Count
	}
	s.add(processFailures, failed, labels...)
	for api, usage := range process.ByAPI {
		s.add(processByAPI, usage.Outstanding, withLabel(labels, label(api))...)
	}
	for device, usage := range process.ByDevice {
		s.add(processByDevice, usage.Outstanding, withLabel(labels, label(device))...)
	}
}
