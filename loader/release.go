package loader

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A probed file keeps its mount busy. One in a container is let go as soon as its
	// last user is. One in our own tree is kept a while, so that the next program
	// finds its probes in place.
	releaseDelay = 20 * time.Millisecond
	recheckEvery = 5 * time.Second
	ownLinger    = time.Hour
)

func (d *discoverer) doChores() {
	d.reconcileIfDue()
	d.checkFollowed()
	if d.lastScan != nil && now()-d.lastScanAt > uint64(choresEvery) {
		d.lastScan = nil
	}
	// Forked children use a library without ever being heard of. With thousands of
	// processes a scan is long, and must stay a thousandth of our time.
	if now()-d.lastRecheck >= uint64(max(recheckEvery, 1000*d.scanTook)) {
		d.lastRecheck = now()
		d.releaseUnused((*runtimeFile).isDue)
	}
}

// isDue reports whether the file is to be let go once nobody maps it.
func (r *runtimeFile) isDue() bool {
	if !r.ours {
		return true
	}
	var stat unix.Statx_t
	deleted := unix.Statx(int(r.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_NLINK, &stat) != nil || stat.Nlink == 0
	return deleted || !r.installed && now()-r.lastUsed > uint64(ownLinger)
}

func (d *discoverer) releaseSoon() {
	if d.releaseTimer != nil {
		return
	}
	d.releaseTimer = time.AfterFunc(max(releaseDelay, 20*d.scanTook), func() {
		d.post(func() {
			d.releaseTimer = nil
			d.releaseUnused((*runtimeFile).isDue)
		})
	})
}

// makeRoom reports whether a user may have another file probed, after letting go of
// those that nobody uses.
func (d *discoverer) makeRoom(uid uint32) bool {
	if !d.hasRoom(uid) && now()-d.lastEviction > uint64(releaseDelay) {
		d.releaseUnused(func(runtime *runtimeFile) bool {
			return !runtime.installed && (runtime.owner == uid || len(d.runtimes) >= maxRuntimes)
		})
		d.lastEviction = now()
	}
	return d.hasRoom(uid)
}

// releaseUnused lets go of the chosen files that nobody maps. Those that are mapped
// only through other mounts than ours get their probes through one of these.
func (d *discoverer) releaseUnused(chosen func(*runtimeFile) bool) {
	users := map[*runtimeFile][]scannedFile{}
	for _, runtime := range d.runtimes {
		if chosen(runtime) {
			users[runtime] = nil
		}
	}
	if len(users) == 0 || d.rescan() != nil {
		return
	}
	for _, process := range d.lastScan {
		for _, mapped := range process.files {
			if runtime := d.runtimes[inodeOf(mapped.key)]; runtime != nil {
				if known, ok := users[runtime]; ok {
					users[runtime] = append(known, mapped)
				}
			}
		}
	}
	for runtime, mappings := range users {
		switch {
		case len(mappings) == 0:
			d.release(runtime)
		case runtime.ours:
			runtime.lastUsed = now()
		default:
			d.moveIfAbandoned(runtime, mappings)
		}
	}
}

func (d *discoverer) moveIfAbandoned(runtime *runtimeFile, mappings []scannedFile) {
	var other *openFile
	for _, mapped := range mappings {
		_, file, _ := d.examiner.examine(runtime.owner, func() (*openFile, error) { return d.kernel.openScanned(mapped) })
		if file == nil {
			continue
		}
		if other != nil {
			other.Close()
		}
		if other = file; file.mount == runtime.mount {
			file.Close()
			return
		}
	}
	if other == nil {
		return
	}
	// For a moment both sets of probes fire, and the probes drop the second report.
	for where, old := range runtime.attachments {
		if moved, err := d.kernel.attach(other.File, d.sitesOf(runtime, where.hooks), d.config.Table, where.pid); err == nil {
			moved.since = old.since
			d.kernel.attachedAt.Store(moved.number, old.since)
			runtime.attachments[where] = moved
			d.kernel.detach(old)
		}
	}
	d.writes.remove(runtime.writeWatch)
	runtime.Close()
	runtime.openFile, runtime.writeWatch = other, d.writes.add(other.File)
}

// release returns channels that are closed when the probes are gone.
func (d *discoverer) release(runtime *runtimeFile) (gone []<-chan struct{}) {
	for _, attached := range runtime.attachments {
		gone = append(gone, d.kernel.detach(attached))
	}
	for _, follow := range d.followed {
		delete(follow.uses, runtime)
	}
	d.writes.remove(runtime.writeWatch)
	runtime.Close()
	delete(d.runtimes, inodeOf(runtime.real))
	d.announceLibraries()
	return gone
}

// releaseNow is for a file whose code has changed. The kernel keeps a copy of each
// probed instruction for as long as any probe is on it, and would run the old one.
func (d *discoverer) releaseNow(runtime *runtimeFile) {
	for _, gone := range d.release(runtime) {
		<-gone
	}
	d.rescanWanted.Store(true)
}

func (d *discoverer) releaseAll() {
	for _, runtime := range d.runtimes {
		d.release(runtime)
	}
	d.writes.Close()
}

// overwritten handles a write to a probed file, as by cp. Its probes would land in
// the middle of the new code's instructions.
func (d *discoverer) overwritten(watchID int) {
	for _, runtime := range d.runtimes {
		if runtime.writeWatch == watchID {
			d.releaseNow(runtime)
		}
	}
}
