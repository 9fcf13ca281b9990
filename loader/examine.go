package loader

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/library"
	"github.com/gpumemtop/gpumemtop/internal/probes"
)

const (
	// A file on FUSE or NFS may never answer.
	examineDeadline = 3 * time.Second
	maxStuckPerUser = 2
	maxVerdicts     = 30000
)

// verdict is what one version of one file turned out to be.
type verdict struct {
	library.Contents
	real probes.BpfFileKey
	path string
	// problem says why a file that is named like a runtime cannot be probed.
	problem error
}

// matters reports whether a process that maps the file may allocate through it.
func (v *verdict) matters() bool {
	return v != nil && (len(v.Sites) > 0 || len(v.Unhooked) > 0 || v.problem != nil)
}

// irrelevant is the verdict on nearly every file.
var irrelevant = &verdict{}

// examiner reads each version of each file once.
type examiner struct {
	kernel    *kernel
	inspector *library.Inspector
	// holding makes debuggers worth hearing of.
	holding bool

	mutex    sync.Mutex
	verdicts map[probes.BpfFileKey]*verdict
	stuck    map[uint32]int
}

func (e *examiner) known(key probes.BpfFileKey) *verdict {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.verdicts[key]
}

var errStuck = fmt.Errorf("its file system did not answer within %s", examineDeadline)

// examine opens a file on behalf of a user and judges it. The file is returned,
// open, only if it has functions to probe.
func (e *examiner) examine(uid uint32, open func() (*openFile, error)) (*verdict, *openFile, error) {
	type outcome struct {
		verdict *verdict
		file    *openFile
		err     error
	}
	if e.countStuck(uid, 0) >= maxStuckPerUser {
		return nil, nil, errStuck
	}
	done := make(chan outcome, 1)
	go func() {
		file, err := open()
		if err != nil {
			done <- outcome{err: err}
			return
		}
		found := e.judge(file)
		if len(found.Sites) == 0 {
			file.Close()
			file = nil
		}
		done <- outcome{verdict: found, file: file}
	}()
	select {
	case result := <-done:
		return result.verdict, result.file, result.err
	case <-time.After(examineDeadline):
	}
	e.countStuck(uid, 1)
	go func() {
		if result := <-done; result.file != nil {
			result.file.Close()
		}
		e.countStuck(uid, -1)
	}()
	return nil, nil, errStuck
}

func (e *examiner) countStuck(uid uint32, change int) int {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if change != 0 {
		e.stuck[uid] += change
	}
	return e.stuck[uid]
}

func (e *examiner) judge(file *openFile) *verdict {
	found := e.known(file.real)
	if found == nil {
		found = irrelevant
		contents, err := e.inspector.Inspect(file, int64(file.real.Size))
		switch {
		case contents != nil:
			found = &verdict{Contents: *contents, real: file.real, path: file.path}
		case err != nil && library.NamedLikeRuntime(filepath.Base(file.path)):
			found = &verdict{real: file.real, path: file.path, problem: err}
		}
	}
	e.remember(found, file.opened, file.real)
	return found
}

func (e *examiner) remember(found *verdict, keys ...probes.BpfFileKey) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	// Builds make new programs without end. Those still in use are soon read again.
	if len(e.verdicts) >= maxVerdicts {
		for key := range e.verdicts {
			_ = e.kernel.Irrelevant.Delete(&key)
		}
		clear(e.verdicts)
	}
	silent := !found.matters() && (!found.Debugger || !e.holding)
	for _, key := range keys {
		if e.verdicts[key] == nil && silent {
			_ = e.kernel.Irrelevant.Put(&key, uint8(1)) // without it we only hear of the file again
		}
		e.verdicts[key] = found
	}
}
