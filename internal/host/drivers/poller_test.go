package drivers

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// slowDriver's figure is the number of its polls.
type slowDriver struct {
	polls uint64
	takes atomic.Int64
}

func (*slowDriver) list() []hardware.Device       { return []hardware.Device{{Key: "card"}} }
func (d *slowDriver) identify() []hardware.Device { return d.list() }
func (*slowDriver) close()                        {}

func (d *slowDriver) poll() Sample {
	time.Sleep(time.Duration(d.takes.Load()))
	d.polls++
	return Sample{Devices: []DeviceUse{{Device: d.list()[0], UsedBytes: new(d.polls)}}}
}

func TestAwaitFreshWaitsOnlyForStaleFiguresThatCanCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		driver := &slowDriver{}
		driver.takes.Store(int64(300 * time.Millisecond))
		var figure atomic.Value
		poller := start(time.Second, 3*time.Second, func(s Sample) { figure.Store(known(s.Devices[0].UsedBytes)) }, driver)
		expect := func(why string, wait time.Duration, want string) {
			began := time.Now()
			if poller.AwaitFresh(time.Minute); time.Since(began) != wait || figure.Load() != want {
				t.Errorf("%s: got %v after %v, want %s after %v", why, figure.Load(), time.Since(began), want, wait)
			}
		}
		expect("the first poll", 300*time.Millisecond, "1")
		expect("a fresh figure", 0, "1")

		// This poll runs from 1.3 s to 4.1 s, and is stale by then. The next follows with no rest.
		driver.takes.Store(int64(2800 * time.Millisecond))
		time.Sleep(3700 * time.Millisecond)
		driver.takes.Store(0)
		expect("a slow poll", 100*time.Millisecond, "3")

		driver.takes.Store(int64(time.Hour))
		time.Sleep(10 * time.Second)
		expect("a hung driver", 0, "?")
		poller.Close()
		time.Sleep(time.Hour)
	})
}
