// Package invoker acts with the rights of the user who typed the command, who
// under sudo is not root.
package invoker

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// User is an account that a command can run as.
type User struct {
	Name, Home string
	Credential syscall.Credential
}

// Sudoer returns the user who ran sudo, or nil if our own rights are the user's.
func Sudoer() (*User, error) {
	uid := os.Getenv("SUDO_UID")
	if os.Geteuid() != 0 || uid == "" || uid == "0" {
		return nil, nil
	}
	account, err := user.LookupId(uid)
	if err != nil {
		// sudo may know accounts that this process's name service does not.
		account = &user.User{Uid: uid, Gid: os.Getenv("SUDO_GID"), Username: os.Getenv("SUDO_USER"), HomeDir: "/"}
	}
	return fromAccount(account)
}

// Lookup finds a user by name or number.
func Lookup(name string) (*User, error) {
	account, err := user.Lookup(name)
	if err != nil {
		account, err = user.LookupId(name)
	}
	if err != nil {
		return nil, fmt.Errorf("there is no user %q: give a name or number that `id` accepts", name)
	}
	return fromAccount(account)
}

func fromAccount(account *user.User) (*User, error) {
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("read the identity of user %q: %w", account.Username, err)
	}
	found := &User{Name: account.Username, Home: account.HomeDir, Credential: syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	groups, _ := account.GroupIds() // without them the user has fewer rights, never more
	for _, group := range groups {
		if id, err := strconv.ParseUint(group, 10, 32); err == nil {
			found.Credential.Groups = append(found.Credential.Groups, uint32(id))
		}
	}
	return found, nil
}

// Environ returns our environment with the variables that name a user set to u.
func (u *User) Environ() []string {
	return append(os.Environ(), "HOME="+u.Home, "USER="+u.Name, "LOGNAME="+u.Name)
}

// Do runs file operations with the invoking user's rights. They must not start
// goroutines, which would have ours.
func Do(operations func() error) error {
	sudoer, err := Sudoer()
	if err != nil {
		return err
	}
	if sudoer == nil {
		return operations()
	}
	done := make(chan error)
	go func() {
		// Never unlocked: the thread ends with the goroutine, and its rights with it.
		runtime.LockOSThread()
		if err := sudoer.assumeOnThread(); err != nil {
			done <- fmt.Errorf("take the rights of user %q: %w", sudoer.Name, err)
			return
		}
		done <- operations()
	}()
	return <-done
}

func (u *User) assumeOnThread() error {
	groups := make([]int, len(u.Credential.Groups))
	for i, group := range u.Credential.Groups {
		groups[i] = int(group)
	}
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	// The library's own wrappers would change every thread.
	gid, uid := uintptr(u.Credential.Gid), uintptr(u.Credential.Uid)
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, gid, unchanged); errno != 0 {
		return errno
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uid, unchanged); errno != 0 {
		return errno
	}
	return nil
}

// OpenFile is os.OpenFile with the invoking user's rights.
func OpenFile(path string, flag int, mode os.FileMode) (file *os.File, err error) {
	err = Do(func() error {
		file, err = os.OpenFile(path, flag, mode)
		return err
	})
	return file, err
}
