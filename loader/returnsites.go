package loader

import (
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// returnSite is a place that calls return to, and where its probe lies. See bpf/return_sites.h.
type returnSite struct {
	use    *use
	offset uint64
}

func siteKey(p *process, address uint64) probes.BpfReturnSite {
	return probes.BpfReturnSite{Serial: uint64(p.Serial), Address: address}
}

// probeReturnSite lets the calls that return to an address be followed. Where it fails,
// they go on being reported from their entries.
func (t *tracker) probeReturnSite(p *process, address uint64) {
	if p.spared != nil || p.parked {
		return
	}
	place, err := t.placeAt(p, address, false)
	if err != nil {
		return
	}
	past := uint64(library.PastReturn(place.code))
	at := probe{place.offset + past, uint64(probes.BpfSpecialRowRETURN_SITE_ROW) | past<<probes.BpfCookieShiftCOOKIE_PAST_RETURN}
	attached, err := t.attachSingle(p, place.use, place.offset, plan{sites: []probe{at}})
	if err != nil || len(attached.links) == 0 {
		return
	}
	if p.returnSites == nil {
		p.returnSites = map[uint64]returnSite{}
	}
	p.returnSites[address] = returnSite{place.use, place.offset}
	_ = t.kernel.ReturnSites.Put(siteKey(p, address), probes.BpfReturnSiteState{Probed: 1}) // else it is asked for again
}

// abandonReturnSite leaves an empty attachment, so that the probe is not placed again.
func (t *tracker) abandonReturnSite(p *process, address uint64) {
	if site, known := p.returnSites[address]; known && site.use.single[site.offset] != nil {
		busy := site.use.single[site.offset]
		if site.use.single[site.offset] = (&attachment{}); len(busy.links) > 0 {
			t.links.detach(busy, true, func() {})
		}
	}
}

func (t *tracker) forgetReturnSites(p *process) {
	for address := range p.returnSites {
		_ = t.kernel.ReturnSites.Delete(siteKey(p, address))
	}
	p.returnSites = nil
}
