package loader

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const (
	// A file on FUSE or NFS may never answer.
	examineDeadline = 3 * time.Second
	maxStuckPerUser = 2
	// One user gets a quarter of the discoverer's time, and can save up this much.
	maxRation   = 10 * time.Second
	rationShare = 4
	maxVerdicts = 30000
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
	// rationed says that users share us. retry asks for a scan, when a file was passed over.
	rationed bool
	retry    func()

	mutex    sync.Mutex
	verdicts map[probes.BpfFileKey]*verdict
	accounts map[uint32]*account
}

// account keeps one user's files from holding up those of the others.
type account struct {
	stuck int
	// paidUntil is when the time that was spent will have been earned.
	paidUntil time.Time
}

func (e *examiner) known(key probes.BpfFileKey) *verdict {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.verdicts[key]
}

var (
	errStuck       = fmt.Errorf("its file system did not answer within %s", examineDeadline)
	errRationSpent = errors.New("this user maps new files faster than they can be read")
)

// examine opens a file on behalf of a user and judges it. The file is returned,
// open, only if it has functions to probe.
func (e *examiner) examine(uid uint32, open func() (*openFile, error)) (*verdict, *openFile, error) {
	type outcome struct {
		verdict *verdict
		file    *openFile
		err     error
	}
	if err := e.admit(uid); err != nil {
		e.retry()
		return nil, nil, err
	}
	began, done := time.Now(), make(chan outcome, 1)
	go func() {
		var result outcome
		if result.file, result.err = open(); result.err == nil {
			if result.verdict, result.err = e.judge(result.file); result.err != nil || len(result.verdict.Sites) == 0 {
				result.file.Close()
				result.file = nil
			}
		}
		done <- result
	}()
	select {
	case result := <-done:
		e.charge(uid, time.Since(began), 0)
		return result.verdict, result.file, result.err
	case <-time.After(examineDeadline):
	}
	e.charge(uid, examineDeadline, 1)
	go func() {
		if result := <-done; result.file != nil {
			result.file.Close()
		}
		e.charge(uid, 0, -1)
		e.retry()
	}()
	return nil, nil, errStuck
}

func (e *examiner) admit(uid uint32) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	switch user := e.accounts[uid]; {
	case user == nil:
	case user.stuck >= maxStuckPerUser:
		return errStuck
	case e.rationed && uid != 0 && time.Until(user.paidUntil) > rationShare*maxRation:
		return errRationSpent
	}
	return nil
}

func (e *examiner) charge(uid uint32, spent time.Duration, stuck int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	at := time.Now()
	maps.DeleteFunc(e.accounts, func(_ uint32, user *account) bool { return user.stuck == 0 && user.paidUntil.Before(at) })
	if e.accounts[uid] == nil {
		e.accounts[uid] = &account{paidUntil: at}
	}
	user := e.accounts[uid]
	user.stuck, user.paidUntil = user.stuck+stuck, user.paidUntil.Add(rationShare*spent)
}

// judge fails only where a read does, which says nothing of the file.
func (e *examiner) judge(file *openFile) (*verdict, error) {
	found := e.known(file.real)
	if found == nil {
		found = irrelevant
		contents, err := e.inspector.Inspect(file, int64(file.real.Size))
		switch {
		case errors.Is(err, unix.EIO) || errors.Is(err, unix.ESTALE):
			return nil, err
		case contents != nil:
			found = &verdict{Contents: *contents, real: file.real, path: file.path}
		case err != nil && library.NamedLikeRuntime(filepath.Base(file.path)):
			found = &verdict{real: file.real, path: file.path, problem: err}
		}
	}
	e.remember(found, file.opened, file.real)
	return found, nil
}

// contentsKey is how the probes' set of irrelevant files is keyed.
func contentsKey(key probes.BpfFileKey) *probes.BpfFileKey {
	key.Address = 0
	return &key
}

func (e *examiner) remember(found *verdict, keys ...probes.BpfFileKey) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	// Builds make new programs without end. Those still in use are soon read again.
	if len(e.verdicts) >= maxVerdicts {
		for key := range e.verdicts {
			_ = e.kernel.Irrelevant.Delete(contentsKey(key))
		}
		clear(e.verdicts)
	}
	silent := !found.matters() && (!found.Debugger || !e.holding)
	for _, key := range keys {
		if e.verdicts[key] == nil && silent {
			_ = e.kernel.Irrelevant.Put(contentsKey(key), uint8(1)) // without it we only hear of the file again
		}
		e.verdicts[key] = found
	}
}
