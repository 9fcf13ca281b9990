package replay

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// A stand-in reads orders from the first of these descriptors and replies on the second.
const (
	ordersDescriptor = 3 + iota
	repliesDescriptor
)

// maxThreads bounds a stand-in's threads. Recorded ones beyond it share them.
const maxThreads = 256

type order struct {
	Steps []step
	Last  bool
	Timed bool
}

// reply follows each order, once all of it is done.
type reply struct {
	Failure string
	Cost    phases.Cost // so far, if the order was timed
	// The last reply has these.
	Result  *tally.Replayed
	Omitted omissions
}

// StandIn makes the calls of one recorded process, as its parent orders. It
// releases nothing at the end, since that process did not.
func StandIn(target generator.Target) error {
	device, err := cl.Choose(target.Platform, target.Device)
	if err != nil {
		return err
	}
	orders := gob.NewDecoder(os.NewFile(ordersDescriptor, "orders"))
	replies := gob.NewEncoder(os.NewFile(repliesDescriptor, "replies"))
	p, crew := newProcess(cl.NewSession(device)), &crew{of: map[uint32]int{}, done: make(chan error)}
	for {
		var next order
		if err := orders.Decode(&next); err != nil {
			return fmt.Errorf("read the steps of a replay: %w", err)
		}
		var answer reply
		if err := crew.take(p, next.Steps); err != nil {
			answer.Failure = err.Error()
		} else if next.Last {
			p.result.Book = p.Book()
			answer.Result, answer.Omitted = &p.result, p.omitted
		}
		if next.Timed {
			answer.Cost = phases.ProcessClock()
		}
		if err := replies.Encode(answer); err != nil || next.Last || answer.Failure != "" {
			return err
		}
	}
}

// crew has a thread for each recorded one. They take turns, to keep the order.
type crew struct {
	of      map[uint32]int
	threads []chan []step
	done    chan error
}

func (c *crew) take(p *process, steps []step) error {
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && steps[n].Thread == steps[0].Thread {
			n++
		}
		c.thread(p, steps[0].Thread) <- steps[:n]
		if err := <-c.done; err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

func (c *crew) thread(p *process, recorded uint32) chan<- []step {
	if i, known := c.of[recorded]; known {
		return c.threads[i]
	}
	if len(c.threads) == maxThreads {
		p.omitted[fmt.Sprintf("turns of threads after the first %d, taken by those", maxThreads)]++
		return c.threads[recorded%maxThreads]
	}
	turns := make(chan []step)
	c.of[recorded], c.threads = len(c.threads), append(c.threads, turns)
	go func() {
		runtime.LockOSThread()
		for steps := range turns {
			var err error
			for i := 0; i < len(steps) && err == nil; i++ {
				err = p.take(&steps[i])
			}
			c.done <- err
		}
	}()
	return turns
}

// link is the parent's end of a stand-in.
type link struct {
	orders, replies *os.File
	encoder         *gob.Encoder
	decoder         *gob.Decoder
	ended           chan error
	cost            phases.Cost // as of the last reply; once it has ended, it counts as our own
}

func startStandIn(target generator.Target) (*link, error) {
	self, selfErr := os.Executable()
	theirOrders, orders, ordersErr := os.Pipe()
	replies, theirReplies, repliesErr := os.Pipe()
	if err := errors.Join(selfErr, ordersErr, repliesErr); err != nil {
		return nil, fmt.Errorf("start a process: %w", err)
	}
	cmd := exec.Command(self, append([]string{generator.StandInCommand}, target.Args()...)...)
	cmd.ExtraFiles = []*os.File{theirOrders, theirReplies}
	l := &link{orders: orders, replies: replies, encoder: gob.NewEncoder(orders), decoder: gob.NewDecoder(replies),
		ended: make(chan error, 1)}
	go func() {
		l.ended <- generator.Run(cmd)
		// Only now can our ends tell that it has gone.
		theirOrders.Close()
		theirReplies.Close()
	}()
	return l, nil
}

// send returns when the order is done and, if it is the last, the process is gone.
func (l *link) send(next order) (answer reply, err error) {
	if err = l.encoder.Encode(next); err == nil {
		err = l.decoder.Decode(&answer)
	}
	if err == nil && answer.Failure != "" {
		err = errors.New(answer.Failure)
	}
	if l.cost = answer.Cost; err != nil || next.Last {
		l.cost = phases.Cost{}
		l.orders.Close()
		l.replies.Close()
		err = cmp.Or(<-l.ended, err)
	}
	return answer, err
}
