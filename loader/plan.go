package loader

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// noRow is the cookie of a probe that does nothing.
const noRow = uint64(probes.BpfSpecialRowNO_ROW)

type probe struct{ offset, cookie uint64 }

// plan is the probes to put on one file, by their kind.
type plan struct{ entries, returns, sites, tripwires []probe }

func (p *plan) addHook(site library.Site, hook *apis.Hook) {
	at := probe{site.Offset, uint64(site.Row) | uint64(site.PagesBefore)<<probes.BpfCookieShiftCOOKIE_PAGES_BEFORE |
		uint64(site.PagesFrom)<<probes.BpfCookieShiftCOOKIE_PAGES_FROM}
	if p.entries = append(p.entries, at); followOf(hook) == probes.BpfFollowBY_RETURN_PROBE {
		p.returns = append(p.returns, at)
	}
}

// addIdle adds probes that do nothing, where another plan has its own.
func (p *plan) addIdle(other plan) {
	for _, offset := range other.offsets() {
		p.sites = append(p.sites, probe{offset, noRow})
	}
}

func (p *plan) offsets() (offsets []uint64) {
	for _, at := range slices.Concat(p.entries, p.sites, p.tripwires) {
		offsets = append(offsets, at.offset)
	}
	return offsets
}

func (p *plan) isEmpty() bool { return len(p.entries)+len(p.sites)+len(p.tripwires) == 0 }

// hookSet is a part of a file's probes that comes and goes as one.
type hookSet uint8

const (
	usualHooks   hookSet = iota
	deepHooks            // for one process, where not all have them
	privateHooks         // of Config.Private
	tripwires            // in place of all the above
	hookSets
)

func isPrivate(config source.Config, site library.Site) bool {
	return config.Table.APIs[config.Table.Rows[site.Row].API] == config.Private
}

// planFor returns the probes of one set.
func planFor(config source.Config, contents *library.Contents, set hookSet) (made plan) {
	for _, site := range contents.Sites {
		row, own := config.Table.Rows[site.Row], usualHooks
		switch {
		case isPrivate(config, site):
			own = privateHooks
		case row.Deep && !config.Deep:
			own = deepHooks
		}
		switch {
		case own == set:
			made.addHook(site, row.Hook)
		case own == usualHooks && set == tripwires:
			made.tripwires = append(made.tripwires, probe{offset: site.Spare})
		}
	}
	for _, offset := range contents.StartUp {
		if set == tripwires && !slices.Contains(made.tripwires, probe{offset: offset}) {
			made.tripwires = append(made.tripwires, probe{offset: offset})
		}
	}
	return made
}
