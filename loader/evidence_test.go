package loader

import (
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const testDevice = "/dev/acme"

func fileUse(inode uint64, contents library.Contents) *use {
	return &use{verdict: &verdict{Contents: contents, real: probes.BpfFileKey{Inode: inode}}, where: location{path: "/lib/libacme.so"}}
}

func TestWhatProvesThatARuntimeHadNotBegun(t *testing.T) {
	table := apis.NewTable(&apis.API{Library: apis.Library{DeviceFile: testDevice, Reserves: 0x200000000}})
	var (
		code     = procs.Mapping{Start: 0x11000, End: 0x12000, Offset: 0x1000, Executable: true, Inode: 7}
		unsealed = procs.Mapping{Start: 0x12000, End: 0x14000, Inode: 7}
		sealed   = procs.Mapping{Start: 0x12000, End: 0x13000, Inode: 7}
		reserved = procs.Mapping{Start: 0x200000000, End: 0x300200000}
		context  = procs.Mapping{Start: 0x50000, End: 0x51000, Path: testDevice}
		plugin   = procs.Mapping{Start: 0x60000, End: 0x61000, Path: "/lib/acme/libacme-cpu.so"}

		driver  = library.Contents{Device: testDevice}
		plugged = library.Contents{Plugin: "libacme-"}
		sealing = library.Contents{SealedEnd: 0x3000}
	)
	type maps = []procs.Mapping
	for name, c := range map[string]struct {
		contents library.Contents
		unopened []string
		mappings maps
		proven   bool
	}{
		"its device is not open":        {driver, []string{testDevice}, maps{code, reserved}, true},
		"its driver is still starting":  {driver, nil, maps{code}, true},
		"its driver has started":        {driver, nil, maps{code, reserved}, false},
		"it has a context elsewhere":    {driver, nil, maps{code, context}, false},
		"it exits as we look":           {driver, []string{testDevice}, nil, false},
		"it has no plugin yet":          {plugged, nil, maps{code}, true},
		"it has a plugin":               {plugged, nil, maps{code, plugin}, false},
		"it was unloaded, plugin too":   {plugged, nil, maps{context}, false},
		"it is being relocated":         {sealing, nil, maps{code, unsealed}, true},
		"it has been relocated":         {sealing, nil, maps{code, sealed}, false},
		"nothing is known of its start": {library.Contents{}, []string{testDevice}, maps{code, unsealed}, false},
	} {
		if got := newEvidence(table, c.unopened, c.mappings).hadNotBegun(fileUse(7, c.contents)); got != c.proven {
			t.Errorf("%s: proven is %t", name, got)
		}
	}
}

func TestADispatcherIsClearedByItsVendors(t *testing.T) {
	const probedAt = 100
	vendor := func(mappedAt uint64, device string) *use {
		u := fileUse(8, library.Contents{VendorOf: 1, Device: device})
		u.mappedAt = mappedAt
		return u
	}
	for name, c := range map[string]struct {
		process process
		cleared bool
	}{
		"none":                      {process{}, true},
		"one that came later":       {process{uses: []*use{vendor(probedAt+1, "")}}, true},
		"one that came earlier":     {process{uses: []*use{vendor(probedAt-1, "")}}, false},
		"one without its device":    {process{uses: []*use{vendor(probedAt-1, testDevice)}}, true},
		"that, and another":         {process{uses: []*use{vendor(probedAt-1, testDevice), vendor(0, "")}}, false},
		"a file that is unreadable": {process{unreadFile: true}, false},
	} {
		dispatcher := fileUse(7, library.Contents{Runtime: true, Dispatches: 1})
		c.process.uses = slices.Insert(c.process.uses, 0, dispatcher)
		pending := trial{process: &c.process, use: dispatcher, since: probedAt, evidence: evidence{unopened: []string{testDevice}}}
		if got := pending.isCleared(); got != c.cleared {
			t.Errorf("with %s, cleared is %t", name, got)
		}
	}
}
