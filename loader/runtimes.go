package loader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const (
	maxRuntimes        = 512
	maxRuntimesPerUser = 32
	// maxNarrowAttachments is how many processes of a launched command get links of
	// their own on one file. Each costs a millisecond, and more when it ends.
	maxNarrowAttachments = 16
)

var (
	errTooManyFiles = fmt.Errorf("the limit of %d probed libraries for each user, or %d in all, is reached", maxRuntimesPerUser, maxRuntimes)
	errConfined     = errors.New("the process is confined by seccomp, and " + hazard.Explanation)
)

// runtimeFile is a real inode with functions to probe.
type runtimeFile struct {
	*openFile
	contents    library.Contents
	owner       uint32 // who first mapped it
	installed   bool
	lastUsed    uint64
	writeWatch  int
	attachments map[scope]*attachment
	failure     error // of the last attempt to attach
}

// scope says which hooks an attachment has, and for whom. Its zero value is the
// usual hooks in every process.
type scope struct {
	pid   int
	hooks hookSet
}

type hookSet uint8

const (
	usualHooks   hookSet = iota
	deepHooks            // added to the usual ones for one process
	privateHooks         // of Config.Private
)

// runtimeFor returns the verdict on a file and, if it is a runtime, its entry. It
// opens the file only if it must. Where either is nil though it should not be, the
// error says why.
func (d *discoverer) runtimeFor(key probes.BpfFileKey, uid uint32, open func() (*openFile, error)) (*runtimeFile, *verdict, error) {
	known := d.examiner.known(key)
	if known != nil {
		if len(known.Sites) == 0 {
			return nil, known, nil
		}
		if runtime := d.runtimes[inodeOf(known.real)]; runtime != nil && runtime.real == known.real {
			return runtime, known, nil
		}
	}
	runtime, found, err := d.adopt(uid, open)
	if found == nil {
		found = known
	}
	return runtime, found, err
}

func (d *discoverer) adopt(uid uint32, open func() (*openFile, error)) (*runtimeFile, *verdict, error) {
	found, file, err := d.examiner.examine(uid, open)
	if file == nil {
		return nil, found, err
	}
	if old := d.runtimes[inodeOf(file.real)]; old != nil {
		// A chmod or a new link changes an inode's version, but not its code.
		if old.real.Size == file.real.Size && old.modified == file.modified && slices.Equal(old.contents.Sites, found.Sites) {
			old.real = file.real
			file.Close()
			return old, found, nil
		}
		d.releaseNow(old)
	}
	if !d.makeRoom(uid) {
		file.Close()
		return nil, found, errTooManyFiles
	}
	runtime := &runtimeFile{openFile: file, contents: found.Contents, owner: uid, lastUsed: now(), attachments: map[scope]*attachment{}}
	runtime.writeWatch = d.writes.add(file.File)
	d.runtimes[inodeOf(file.real)] = runtime
	d.announceLibraries()
	return runtime, found, nil
}

func (d *discoverer) hasRoom(uid uint32) bool {
	owned := 0
	for _, runtime := range d.runtimes {
		if runtime.owner == uid {
			owned++
		}
	}
	return len(d.runtimes) < maxRuntimes && (uid == 0 || owned < maxRuntimesPerUser)
}

func (d *discoverer) announceLibraries() {
	paths := []string{}
	for _, runtime := range d.runtimes {
		if len(d.sitesOf(runtime, usualHooks)) > 0 {
			paths = append(paths, runtime.path)
		}
	}
	slices.Sort(paths)
	d.notes.libraries(paths)
}

func (d *discoverer) sitesOf(runtime *runtimeFile, hooks hookSet) []library.Site {
	return slices.DeleteFunc(slices.Clone(runtime.contents.Sites), func(site library.Site) bool {
		row := d.config.Table.Rows[site.Row]
		switch {
		case d.config.Table.APIs[row.API] == d.config.Private:
			return hooks != privateHooks
		case row.Deep && !d.config.Deep:
			return hooks != deepHooks
		}
		return hooks != usualHooks
	})
}

// cover sees to it that a process's calls into a runtime are probed, and returns the
// attachment that does so. It is nil if the file has no hooks for that process.
func (d *discoverer) cover(runtime *runtimeFile, pid int, held bool) (covering *attachment, err error) {
	follow := d.followed[pid]
	if d.hazardous && d.machineWide() || pid != 0 && !d.machineWide() && follow == nil {
		return nil, nil
	}
	if d.hazardous && hazard.Confined(pid) {
		// It may have links from before it was confined, and if it is held it waits for this.
		for _, gone := range d.detachProcess(pid) {
			<-gone
		}
		return nil, errConfined
	}
	if d.deepened[pid] {
		_, _ = d.attachOnce(runtime, scope{pid, deepHooks}, true) // an extra; the figures do not depend on it
	}
	if follow != nil && follow.private {
		if covering, err = d.attachOnce(runtime, scope{pid, privateHooks}, held); err != nil {
			return nil, err
		}
	}
	usual, err := d.attachOnce(runtime, d.scopeFor(runtime, pid), held)
	if usual != nil || err != nil {
		covering = usual
	}
	return covering, err
}

func (d *discoverer) scopeFor(runtime *runtimeFile, pid int) scope {
	own, everyone := scope{pid: pid}, scope{}
	follow := d.followed[pid]
	switch {
	case follow == nil:
		return everyone
	case d.hazardous:
		return own
	case follow.leaderless:
		return everyone
	case runtime.attachments[own] != nil:
		return own
	case runtime.attachments[everyone] != nil, d.widened:
		return everyone
	case d.config.Launched && (!d.kernel.multi || len(runtime.attachments) >= maxNarrowAttachments):
		return everyone
	}
	return own
}

// attachOnce attaches unless that is done. timely says that no call can have been missed.
func (d *discoverer) attachOnce(runtime *runtimeFile, where scope, timely bool) (*attachment, error) {
	if existing := runtime.attachments[where]; existing != nil {
		return existing, nil
	}
	sites := d.sitesOf(runtime, where.hooks)
	if len(sites) == 0 {
		return nil, nil
	}
	made, err := d.kernel.attach(runtime.File, sites, d.config.Table, where.pid)
	if runtime.failure = err; err != nil {
		return nil, err
	}
	made.unjudged = !timely
	runtime.attachments[where] = made
	return made, nil
}

// detachProcess removes the attachments that are one process's own.
func (d *discoverer) detachProcess(pid int) (gone []<-chan struct{}) {
	for _, runtime := range d.runtimes {
		for where, attached := range runtime.attachments {
			if where.pid == pid {
				delete(runtime.attachments, where)
				gone = append(gone, d.kernel.detach(attached))
			}
		}
	}
	return gone
}

func (d *discoverer) deepen(pid int) error {
	if d.config.Deep || d.deepened[pid] {
		return nil
	}
	process := d.scanSince(now())[pid]
	if process == nil {
		return fmt.Errorf("process %d has ended", pid)
	}
	for _, mapped := range process.files {
		if runtime := d.runtimes[inodeOf(mapped.key)]; runtime != nil {
			if d.hazardous && hazard.Confined(pid) {
				return errConfined
			}
			if _, err := d.attachOnce(runtime, scope{pid, deepHooks}, true); err != nil {
				return fmt.Errorf("probe %s: %w", runtime.path, err)
			}
		}
	}
	d.deepened[pid] = true
	return nil
}
