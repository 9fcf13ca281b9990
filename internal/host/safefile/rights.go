package safefile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Rights are those by which a user opens files.
type Rights struct {
	UID, GID uint32
	Groups   []uint32
}

// OpenAs opens a regular file only if the user could. Where we may not take on their rights,
// as in a service without CAP_SETUID, it must be their own.
func (r *Root) OpenAs(user Rights, path string) (file *os.File, err error) {
	if int(user.UID) == os.Geteuid() {
		return r.Open(path)
	}
	if os.Geteuid() == 0 && user.assume(func() { file, err = r.Open(path) }) {
		return file, err
	}
	if file, err = r.Open(path); err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Uid != user.UID {
		return nil, errors.Join(fs.ErrPermission, file.Close())
	}
	return file, nil
}

// assume runs work with the user's rights over files, and none of root's. These system calls
// change one thread alone.
func (user Rights) assume(work func()) (ran bool) {
	runtime.LockOSThread()
	groups, err := unix.Getgroups()
	own := Rights{GID: uint32(os.Getegid())}
	for _, group := range groups {
		own.Groups = append(own.Groups, uint32(group))
	}
	var deathSignal int32 // which a change of rights clears
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&deathSignal)), 0)
	if err != nil || !setGroups(user.Groups) {
		runtime.UnlockOSThread()
		return false
	}
	if ran = user.setIDs(); ran {
		work()
	}
	// A thread that cannot get its rights back stays locked, and so ends with its goroutine.
	if own.setIDs() && setGroups(own.Groups) && unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(deathSignal), 0, 0, 0) == nil {
		runtime.UnlockOSThread()
	}
	return ran
}

func setGroups(groups []uint32) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0)
	return errno == 0
}

// setIDs asks twice, since these calls report no failure but return the ID that was in force.
func (user Rights) setIDs() bool {
	_, _ = unix.SetfsgidRetGid(int(user.GID))
	_, _ = unix.SetfsuidRetUid(int(user.UID))
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	return uint32(gid) == user.GID && uint32(uid) == user.UID
}
