package loader

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// process is an image that has mapped a file that matters.
type process struct {
	source.Process
	ids  probes.BpfProcessIds
	uses []*use
	// thread is the one that its links hang on: the main one, until that exits.
	thread    int
	checkedAt uint64
	// spared is why it has no probes. Of that, bornSpared is the part that lasts as long as the image.
	spared, bornSpared *reason
	screened           bool

	// idleSince is when it was forked or found not to have begun, until it shows a sign of a call.
	idleSince uint64
	parked    bool
	called    bool
	deep      bool
	// unreadFile says that it mapped a file of which we know nothing.
	unreadFile bool

	// hasAgent says that our library is in it, and admitted that this has made it wait for us.
	hasAgent, admitted bool
	// bypasses says that it can call past that library.
	bypasses    bool
	doubted     bool
	doubts      []doubt
	returnSites map[uint64]returnSite // by address
}

// waitsForUs reports whether it asks to be admitted before it calls a library.
func (p *process) waitsForUs() bool { return p.hasAgent && !p.bypasses }

// use is one file in one process.
type use struct {
	*verdict
	where  location
	number uint8
	// mappedAt is 0 where it is not known.
	mappedAt uint64
	// inherited says that it came by a fork, with breakpoints that betray any call before its own links.
	inherited  bool
	judged     bool
	toldSpared bool
	// inTime says that an admission or a trial has shown that its probes came before its calls.
	inTime bool
	// finished says that it has nothing more to tell.
	finished bool

	attached [hookSets]*attachment
	// single are the probes on addresses that the process showed us, by file offset.
	single  map[uint64]*attachment
	closing int
	failure error
}

func (p *process) useOf(file inode) *use {
	if at := slices.IndexFunc(p.uses, func(u *use) bool { return inodeOf(u.real) == file }); at >= 0 {
		return p.uses[at]
	}
	return nil
}
