package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// maxProcessSeries is room for about 300 processes.
const maxProcessSeries = 5000

// addProcesses takes the living, the largest first, while there is room.
func (s *series) addProcesses(state *snapshot.Snapshot) {
	processes := state.Processes
	var living []*snapshot.Process
	for i := range processes {
		if !processes[i].Exited && processes[i].Listed() {
			living = append(living, &processes[i])
		}
	}
	slices.SortStableFunc(living, func(a, b *snapshot.Process) int { return cmp.Compare(weight(b), weight(a)) })
	s.addUsers(living)
	limit := len(*s) + maxProcessSeries
	for len(living) > 0 {
		before := len(*s)
		if s.addProcess(living[0], state.Start.Time); len(*s) > limit {
			*s = (*s)[:before]
			break
		}
		living = living[1:]
	}
	s.add(omittedProcesses, uint64(len(living)))
}

// addUsers counts every process, also those that get no series of their own.
func (s *series) addUsers(living []*snapshot.Process) {
	byUser := map[string][]*snapshot.Process{}
	for _, process := range living {
		byUser[label(process.User)] = append(byUser[label(process.User)], process)
	}
	for user, processes := range byUser {
		sums := map[*Family]uint64{userProcesses: uint64(len(processes))}
		for _, process := range processes {
			if process.Traced {
				sums[userOutstanding] += process.Memory.Outstanding
			}
			if process.DriverBytes != nil {
				sums[userDriver] += *process.DriverBytes
			}
		}
		for family, sum := range sums {
			s.add(family, sum, user)
		}
	}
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
	return []string{
		strconv.Itoa(process.PID), label(process.Name), label(process.User),
		label(name), label(container.Pod), label(container.Namespace), label(process.Job),
	}
}

func (s *series) addActivity(process *snapshot.Process, traceBegan time.Time, labels []string) {
	if !process.Started.IsZero() {
		s.addFloat(processStart, float64(process.Started.UnixMilli())/1000, labels...)
	}
	if process.LastActiveAt != nil {
		s.addFloat(processLastActive, float64(traceBegan.Add(*process.LastActiveAt).UnixMilli())/1000, labels...)
	}
	addScaled(s, processIdle, process.IdleFor, float64(time.Second), labels...)
	addScaled(s, processUtilisation, process.Utilisation, 100, labels...)
}

func (s *series) addPool(pool *snapshot.Pool, labels []string) {
	labels = withLabel(labels, label(pool.Name), label(pool.Device))
	s.add(poolReserved, pool.Reserved, labels...)
	if pool.InUse != nil {
		s.add(poolInUse, pool.InUse.Outstanding, labels...)
		s.add(poolPeak, pool.InUse.Peak, labels...)
	}
}

func (s *series) addProcess(process *snapshot.Process, traceBegan time.Time) {
	labels := labelsOf(&process.Process)
	s.addActivity(process, traceBegan, labels)
	s.addIfKnown(processAccount.driver, process.DriverBytes, labels...)
	for device, bytes := range process.DriverByDevice {
		s.add(driverByDevice, bytes, withLabel(labels, label(device))...)
	}
	var complete uint64
	if process.Traced && process.Certainty == snapshot.Exact {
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
	for i := range process.Pools {
		s.addPool(&process.Pools[i], labels)
	}
	for api, usage := range process.ByAPI {
		s.add(processByAPI, usage.Outstanding, withLabel(labels, label(api))...)
	}
	for device, usage := range process.ByDevice {
		s.add(processByDevice, usage.Outstanding, withLabel(labels, label(device))...)
	}
}
