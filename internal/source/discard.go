package source

import "github.com/gpumemtop/gpumemtop/events"

// Discard is a Handler that does nothing. Embed it to handle only a part.
type Discard struct{}

//revive:disable:exported These are the methods of Handler.

func (Discard) Drained() bool                 { return false }
func (Discard) Glimpse(Process)               {}
func (Discard) Look(Process)                  {}
func (Discard) Announce(Identity)             {}
func (Discard) Call(*Call)                    {}
func (Discard) Gap(Process, events.Gap, bool) {}
func (Discard) Fork(uint32, int)              {}
func (Discard) End(uint32, uint64, bool)      {}
func (Discard) Retire(uint32)                 {}
func (Discard) Libraries([]string)            {}
func (Discard) Tick(uint64)                   {}
func (Discard) Pause(bool)                    {}
