package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// clip bounds text that the ledger keeps. It copies, to let go of the rest.
func clip(text string) string { return clipTo(text, maxTextBytes) }

func clipTo(text string, room int) string {
	const mark = "…"
	if len(text) <= room {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, room-len(mark))], "") + mark
}

// clipDate takes a date that no report could write for unknown.
func clipDate(date time.Time) time.Time {
	if date = date.UTC(); !wire.IsDate(date) {
		return time.Time{}
	}
	return date
}

func clipIdentity(identity events.Process) events.Process {
	identity.Started = clipDate(identity.Started)
	identity.Name, identity.User = clip(identity.Name), clip(identity.User)
	if c := identity.Container; c != nil {
		identity.Container = &events.Container{ID: clip(c.ID), Name: clip(c.Name), Pod: clip(c.Pod), Namespace: clip(c.Namespace)}
	}
	identity.Job = clip(identity.Job)
	identity.Ancestors = append([]int(nil), identity.Ancestors[:min(len(identity.Ancestors), maxListLength)]...)
	const headerBytes = 16
	room := maxCommandBytes
	for i, argument := range identity.Command {
		if len(argument) > room {
			identity.Command = append(slices.Clone(identity.Command[:i]), clipTo(argument, room))
			break
		}
		room -= len(argument) + headerBytes
	}
	if len(identity.Command) == 0 {
		identity.Command = nil
	}
	return identity
}

func clipSurvivors(children []events.Survivor) (kept []events.Survivor) {
	const nameBytes = 64
	for _, child := range children[:min(len(children), maxListLength)] {
		kept = append(kept, events.Survivor{PID: child.PID, Name: clipTo(child.Name, nameBytes)})
	}
	return kept
}
