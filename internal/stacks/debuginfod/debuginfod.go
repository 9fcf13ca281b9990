// Package debuginfod gives stripped programs their names, from the servers in DEBUGINFOD_URLS.
package debuginfod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/stacks/symbols"
)

const (
	maxFileBytes = 4 << 30
	// maxFiles bounds what one recording can make us ask for.
	maxFiles        = 64
	answerTimeout   = 5 * time.Second
	downloadTimeout = 2 * time.Minute
)

var buildIDPattern = regexp.MustCompile(`^[0-9a-f]{8,128}$`)

// Client is safe for concurrent use. Its files stay open until we exit.
type Client struct {
	cache string

	mutex   sync.Mutex
	servers []string                  // less those that did not answer
	tables  map[string]*symbols.Table // by build ID; nil if no server has it
}

// FromEnvironment returns the one client, or nil without servers. Root has none: it would
// fetch and parse what other users' programs name.
var FromEnvironment = sync.OnceValue(func() *Client {
	servers := strings.Fields(os.Getenv("DEBUGINFOD_URLS"))
	userCache, err := os.UserCacheDir()
	cache := os.Getenv("DEBUGINFOD_CACHE_PATH")
	if len(servers) == 0 || os.Geteuid() == 0 || err != nil && cache == "" {
		return nil
	}
	return &Client{cache: cmp.Or(cache, filepath.Join(userCache, "debuginfod_client")), servers: servers,
		tables: map[string]*symbols.Table{}}
})

// Rename returns a stack with lines for the user's frames that lacked them, or else the same
// stack. The servers hear of no other file. A nil Client changes nothing.
func (c *Client) Rename(stack *events.Stack) *events.Stack {
	if c == nil {
		return stack
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	renamed := stack
	for _, i := range slices.Backward(origin.UserFrames(*stack)) {
		old := stack.Frames[i]
		if old.File != "" || old.Offset == 0 || c.table(old.BuildID) == nil {
			continue
		}
		frames := c.tables[old.BuildID].Lookup(old.Offset - 1)
		for j := range frames {
			frames[j].Module, frames[j].BuildID, frames[j].Offset = old.Module, old.BuildID, old.Offset
			frames[j].User = old.User && origin.MayBeUsers(frames[j])
		}
		if frames[0].Function != "" && (frames[0].File != "" || old.Function == "") {
			renamed = new(*renamed)
			renamed.Frames = slices.Concat(renamed.Frames[:i], frames, renamed.Frames[i+1:])
		}
	}
	return renamed
}

func (c *Client) table(buildID string) *symbols.Table {
	table, known := c.tables[buildID]
	if known || len(c.tables) >= maxFiles || !buildIDPattern.MatchString(buildID) {
		return table
	}
	// The cache is laid out as that of gdb and perf, and so shared with them.
	path := filepath.Join(c.cache, buildID, "debuginfo")
	file := open(path, buildID)
	for _, server := range slices.Clone(c.servers) {
		if file == nil && c.download(server, buildID, path) == nil {
			file = open(path, buildID)
		}
	}
	if file != nil {
		table = symbols.Open(file, "", func(string, func(*elffile.File) bool) *elffile.File { return nil })
	}
	c.tables[buildID] = table
	return table
}

// open returns nil unless the file has that build ID.
func open(path, buildID string) *elffile.File {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err == nil {
		if parsed, err := elffile.Open(file, info.Size()); err == nil && parsed.BuildID == buildID {
			return parsed
		}
	}
	file.Close()
	return nil
}

func (c *Client) download(server, buildID, path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		strings.TrimRight(server, "/")+"/buildid/"+buildID+"/debuginfo", nil)
	if err != nil {
		return err
	}
	silence := time.AfterFunc(answerTimeout, cancel)
	response, err := http.DefaultClient.Do(request)
	if silence.Stop(); err != nil {
		c.servers = slices.DeleteFunc(c.servers, func(other string) bool { return other == server })
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return keep(io.LimitReader(response.Body, maxFileBytes), buildID, path)
}

// keep puts only a whole and matching file in the cache.
func keep(body io.Reader, buildID, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "download")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	defer file.Close()
	size, err := io.Copy(file, body)
	if err != nil {
		return err
	}
	if parsed, err := elffile.Open(file, size); err != nil || parsed.BuildID != buildID {
		return fmt.Errorf("the file sent for %s is another", buildID)
	}
	return os.Rename(file.Name(), path)
}
