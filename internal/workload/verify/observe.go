package verify

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// sighting is one call's event for one object.
type sighting struct {
	call   events.CallID
	handle uint64
	time   int64 // from the start of the trace
}

// observation is what the probes and the ledger made of the generators' calls.
type observation struct {
	monitor   *monitor.Monitor
	callNames map[events.CallID]string // OpenCL's
	sightings map[events.ProcessID][]sighting

	// These are set once the trace has ended.
	figures *snapshot.Snapshot
	epoch   int64
}

// observe traces work.
func observe(options Options, work func() error) (*observation, error) {
	o := &observation{monitor: monitor.New(), callNames: map[events.CallID]string{}, sightings: map[events.ProcessID][]sighting{}}
	stop := options.Timer.Start("attach probes")
	trace, err := options.Trace(o.apply)
	if stop(); err != nil {
		return nil, err
	}
	o.epoch = trace.Epoch()
	workErr := work()
	stop = options.Timer.Start("detach probes")
	err = trace.Close()
	if stop(); workErr != nil {
		return nil, workErr
	}
	o.figures = o.monitor.Snapshot(snapshot.Query{})
	return o, err
}

func (o *observation) apply(batch []events.Event) {
	o.monitor.Apply(batch)
	for i := range batch {
		e := &batch[i]
		switch e.Op {
		case events.OpInfo:
			if call, isCall := e.Detail.(*events.Call); isCall && call.API == opencl.Name {
				o.callNames[call.ID] = call.Name
			}
		case events.OpCreate, events.OpRetain, events.OpRelease, events.OpFail:
			if seen := o.sightings[e.Process]; o.callNames[e.Call] != "" && len(seen) < 2*tally.MaxCalls {
				o.sightings[e.Process] = append(seen, sighting{e.Call, e.Handle, int64(e.Time)})
			}
		}
	}
}

// process finds a generator by the PID that it sees itself under. One that was not
// seen at all has no figures.
func (o *observation) process(pid int) snapshot.Process {
	i := slices.IndexFunc(o.figures.Processes, func(p snapshot.Process) bool {
		return p.Traced && (p.NSPID == pid || p.NSPID == 0 && p.PID == pid)
	})
	if i < 0 {
		return snapshot.Process{}
	}
	return o.figures.Processes[i]
}

// timing pairs each sighting with a call of the book that was running at the time.
// It returns how many calls were compared, how many found their sighting, and how
// many sightings are left over.
func (o *observation) timing(process events.ProcessID, b *tally.Book) (calls, paired, strays uint64) {
	type key struct {
		name   string
		handle uint64
	}
	listed := func(time int64) bool { return b.Unlisted == 0 || time < b.Unlisted }
	waiting := map[key][]tally.Call{}
	for _, call := range b.Calls {
		waiting[key{call.Name, call.Handle}] = append(waiting[key{call.Name, call.Handle}], call)
		if listed(call.End) {
			calls++
		}
	}
	// Calls of several threads overlap, so the one that ends first is served first.
	for _, list := range waiting {
		slices.SortFunc(list, func(a, b tally.Call) int { return int(a.End - b.End) })
	}
	for _, seen := range o.sightings[process] {
		k, time := key{o.callNames[seen.call], seen.handle}, o.epoch+seen.time
		if !listed(time) {
			continue
		}
		list := waiting[k]
		for len(list) > 0 && list[0].End < time {
			list = list[1:]
		}
		if i := slices.IndexFunc(list, func(call tally.Call) bool { return call.Begin <= time }); i < 0 {
			strays++
		} else {
			if listed(list[i].End) {
				paired++
			}
			copy(list[1:i+1], list[:i])
			list = list[1:]
		}
		waiting[k] = list
	}
	return calls, paired, strays
}
