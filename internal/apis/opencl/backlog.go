package opencl

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
)

// A runtime keeps a released buffer until the commands that use it have run. Which those
// are is not seen, so every command enqueued during the buffer's life is taken to use it.
// A command is known to have run once a finish, a wait or a blocking call has covered it.

// Beyond these limits the oldest commands are taken to have run.
const (
	maxOpenCommands = 1 << 16
	maxBusyQueues   = 256
)

// command is an enqueue. A queue's commands form a list in the order of their numbers.
type command struct {
	number   uint64
	line     *commandLine
	next     *command
	after    []*command // what it waits for, besides its own queue's order
	finished bool
	// holds wait for this command and all before it in its queue.
	holds []*hold
}

// commandLine is the commands of one queue that are not known to have run.
type commandLine struct {
	queue       uint64
	outOfOrder  bool
	first, last *command
}

// hold stands for the releases that wait for the same commands.
type hold struct {
	token   uint64
	waiting int    // the queues that it still waits for
	madeAt  uint64 // backlog.commands at the time
}

type backlog struct {
	commands uint64 // so far
	open     int
	busy     []*commandLine // those with open commands
	lines    recent.Map[*commandLine]
	byEvent  recent.Map[*command]
	// born has backlog.commands as a buffer was made. It is needed only for those made while a
	// queue was busy, and an entry that is missing or stale errs on the safe side.
	born   recent.Map[uint64]
	tokens uint64
	latest *hold
}

func (b *backlog) newQueue(queue uint64, outOfOrder bool) {
	b.lines.Put(queue, &commandLine{queue: queue, outOfOrder: outOfOrder})
}

func (b *backlog) newBuffer(buffer uint64) {
	if len(b.busy) > 0 {
		b.born.Put(buffer, b.commands)
	}
}

// enqueue adds a command that waits for some events, and has an event of its own unless that is 0.
func (b *backlog) enqueue(queue, event uint64, waitList []uint64, out *apis.Emitter) *command {
	line, known := b.lines.Get(queue)
	if !known {
		line = &commandLine{queue: queue}
		b.lines.Put(queue, line)
	}
	if b.open >= maxOpenCommands || line.first == nil && len(b.busy) >= maxBusyQueues {
		b.finish(b.busy[0].upTo(b.busy[0].last), out)
	}
	b.commands++
	b.open++
	made := &command{number: b.commands, line: line, after: b.commandsOf(waitList)}
	if line.first == nil {
		line.first, b.busy = made, append(b.busy, line)
	} else {
		line.last.next = made
	}
	line.last = made
	if event != 0 {
		b.byEvent.Put(event, made)
	}
	return made
}

// commandsOf returns the open commands that events stand for.
func (b *backlog) commandsOf(handles []uint64) (found []*command) {
	for _, event := range handles {
		if c, known := b.byEvent.Get(event); known && !c.finished {
			found = append(found, c)
		}
	}
	return found
}

// queued returns what a clFinish waits for.
func (b *backlog) queued(queue uint64) []*command {
	line, _ := b.lines.Get(queue)
	switch {
	case line == nil || line.last == nil:
		return nil
	case line.outOfOrder:
		return line.upTo(line.last)
	}
	return []*command{line.last}
}

func (l *commandLine) upTo(end *command) (commands []*command) {
	for c := l.first; c != nil && c.number <= end.number; c = c.next {
		commands = append(commands, c)
	}
	return commands
}

// finish takes commands to have run, and so all that they waited for.
func (b *backlog) finish(commands []*command, out *apis.Emitter) {
	for len(commands) > 0 {
		done := commands[len(commands)-1]
		commands = commands[:len(commands)-1]
		if done.finished {
			continue
		}
		line := done.line
		done.finished, commands, done.after = true, append(commands, done.after...), nil
		for c := line.first; c != nil && (c.finished || !line.outOfOrder && c.number < done.number); c = line.first {
			commands = append(commands, c.after...)
			b.retire(c, out)
		}
	}
}

// retire removes the first command of a queue.
func (b *backlog) retire(c *command, out *apis.Emitter) {
	for _, h := range c.holds {
		if h.waiting--; h.waiting == 0 {
			out.Emit(events.OpSettle, 0, 0).Owner = h.token
		}
	}
	line := c.line
	if line.first = c.next; line.first == nil {
		line.last, b.busy = nil, slices.DeleteFunc(b.busy, func(other *commandLine) bool { return other == line })
	}
	*c = command{finished: true}
	b.open--
}

// mark notes on a buffer's release which open commands may still use it.
func (b *backlog) mark(release *events.Event) {
	if len(b.busy) == 0 {
		return
	}
	born, _ := b.born.Get(release.Handle)
	mayUse := func(line *commandLine) bool { return line.last.number > born }
	queues := 0
	for _, line := range b.busy {
		if mayUse(line) {
			queues++
		}
	}
	if queues == 0 {
		return
	}
	if h := b.latest; h == nil || h.madeAt != b.commands || h.waiting != queues {
		b.tokens++
		b.latest = &hold{token: b.tokens, waiting: queues, madeAt: b.commands}
		for _, line := range b.busy {
			if mayUse(line) {
				line.last.holds = append(line.last.holds, b.latest)
			}
		}
	}
	release.Traits |= events.Queued
	release.Owner = b.latest.token
}
