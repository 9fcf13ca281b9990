package procs

import (
	"os/user"
	"strconv"
	"strings"
)

var userNames = newLookupCache(func(uid uint32) (string, bool) {
	found, ok := findAccount(nodeRoots()[0], strconv.FormatUint(uint64(uid), 10))
	return found.name, ok
})

// UserName returns a user's name, or the number if the name is not known soon.
func UserName(uid uint32) string {
	if name, found := userNames.get(uid); found {
		return name
	}
	return strconv.FormatUint(uint64(uid), 10)
}

type account struct{ name, home string }

// findAccount asks the name service only for our own root: inside a container it
// knows the image's users, who are not the host's.
func findAccount(root nodeRoot, uid string) (account, bool) {
	if root == ownRoot {
		found, err := user.LookupId(uid)
		if err != nil {
			return account{}, false
		}
		return account{name: found.Username, home: found.HomeDir}, true
	}
	for line := range strings.SplitSeq(string(root.read("/etc/passwd")), "\n") {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			return account{name: fields[0], home: fields[5]}, true
		}
	}
	return account{}, false
}
