package ledger

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestAFailureKeepsWhoHeldWhatOnItsDevice(t *testing.T) {
	p := scripted.New().Start("app")
	both := p.Line(1)
	kept := both.Buffer(100)
	both.Device = scripted.GPU1
	both.Buffer(7)
	p.Line(2).Buffer(30)
	p.Sample(events.DriverUse{Device: scripted.GPU0, Bytes: 900})
	p.Line(3).RunOut(scripted.Mem, 500, "")
	p.Release(kept)
	got := foldResuming(t, p.Events).Processes[0]
	failure := got.Failures[0]
	equal(t, "parts", partsByLine(got, failure.Parts), map[int]uint64{1: 100, 2: 30})
	equal(t, "held, rest, driver", [3]uint64{failure.Held, failure.Rest, *failure.DeviceBytes}, [3]uint64{130, 0, 900})
}

func TestOnlyALackOfDeviceMemoryHasHolders(t *testing.T) {
	for detail, blames := range map[events.Failure]bool{
		{OutOfMemory: true}: true, {Unsure: true}: true, {TooLarge: true, Limit: 64}: false, {Host: true}: false,
	} {
		p := scripted.New().Start("app")
		p.Buffer(10)
		p.RunOut(scripted.Mem, 500, "")
		p.Last().Detail = &detail
		f := foldResuming(t, p.Events).Processes[0].Failures[0]
		equal(t, "kind", events.Failure{OutOfMemory: f.OutOfMemory, Unsure: f.Unsure, TooLarge: f.TooLarge, Host: f.Host,
			Limit: f.Limit},
			detail)
		equal(t, "holders and parts", [2]bool{len(f.Holders) > 0, len(f.Parts) > 0}, [2]bool{blames, blames})
	}
}

func TestPinnedMemoryDoesNotMakeGoodADevicesFailure(t *testing.T) {
	p := scripted.New().Start("app")
	p.RunOut(scripted.Mem, 500, "")
	p.Buffer(500)
	p.Last().Kind = events.KindHost
	equal(t, "recovered", fold(t, p.Events).Processes[0].Failures[0].Recovered, false)
}

func TestAFailureAfterARecoveryIsExplainedAfresh(t *testing.T) {
	p := scripted.New().Start("app")
	for range 3 {
		p.RunOut(scripted.Mem, 100, "")
		p.Buffer(100)
		p.Wait(time.Second)
	}
	p.RunOut(scripted.Mem, 100, "")
	f := foldResuming(t, p.Events).Processes[0].Failures[0]
	equal(t, "count and held", [2]uint64{f.Count, f.Held}, [2]uint64{4, 300})
}

func TestTheFatalFailureIsExplainedAfterManyRecoveredOnes(t *testing.T) {
	p := scripted.New().Start("train")
	for size := range uint64(200) {
		p.RunOut(scripted.Mem, size+1, "")
		p.Release(p.Buffer(size + 1))
		p.Wait(time.Second)
	}
	p.Buffer(42)
	p.RunOut(scripted.Mem, 9999, "")
	var count uint64
	var unrecovered []snapshot.Failure
	for _, f := range foldResuming(t, p.Events).Processes[0].Failures {
		if count += f.Count; !f.Recovered {
			unrecovered = append(unrecovered, f)
		}
	}
	equal(t, "all, and unrecovered", [2]int{int(count), len(unrecovered)}, [2]int{201, 1})
	equal(t, "its size, and what was held", [2]uint64{unrecovered[0].Size, unrecovered[0].Held}, [2]uint64{9999, 42})
}

func TestAProcessWhoseCallsAreLeftOutIsStillAHolder(t *testing.T) {
	trace := scripted.New()
	mine, theirs := trace.Start("mine"), trace.Start("theirs")
	mine.Buffer(10)
	trace.Info(0, &events.Totals{Uses: []events.DriverUse{
		{Process: mine.ID, Device: scripted.GPU0, Bytes: 999}, {Process: theirs.ID, Device: scripted.GPU0, Bytes: 300},
		{Process: theirs.ID, Device: scripted.GPU1, Bytes: 5},
	}})
	mine.RunOut(scripted.Mem, 100, "")
	view := foldResuming(t, trace.Events)
	holders := view.Processes[0].Failures[0].Holders
	equal(t, "theirs, mine, their total", [3]uint64{*holders[0].Traced, *holders[1].Traced, *view.Processes[1].Total},
		[3]uint64{300, 10, 305})
	equal(t, "the sum", view.Memory.Outstanding, 10)
}
