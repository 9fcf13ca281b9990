package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// Dump describes a recording that a server saved when an allocation failed.
type Dump struct {
	Name    string    `json:"name"` // of its file
	Time    time.Time `json:"time"`
	PID     int       `json:"pid"`
	Process string    `json:"process"`
	User    string    `json:"user"`
	UID     *uint32   `json:"uid"`
	Cause   Cause     `json:"cause"` // empty for a dump of release 0.1.0
}

// Cause is why a dump was saved.
type Cause string

// The causes.
const (
	OutOfMemory  Cause = "out of memory"
	Recovered    Cause = "recovered" // memory ran out, and a later try succeeded
	TooLarge     Cause = "too large"
	UnknownCause Cause = "cause unknown" // a large request failed, and the program did not ask why
)

// Dumps are those that a server keeps.
type Dumps interface {
	// List has the oldest first.
	List() ([]Dump, error)
	Open(name string) (io.ReadCloser, error)
}

// ListDumps asks a server for the dumps that we may read, oldest first.
func ListDumps(socket string) (dumps []Dump, err error) {
	err = ask(socket, listRequest, func(answer io.Reader) error { return json.NewDecoder(answer).Decode(&dumps) })
	return dumps, err
}

// FetchDump copies a dump from a server, which leaves out what we may not see.
func FetchDump(socket, name string, out io.Writer) error {
	return ask(socket, dumpRequest+name, func(answer io.Reader) error {
		_, err := io.Copy(out, answer)
		return err
	})
}

func ask(socket, what string, read func(io.Reader) error) error {
	conn, err := request(socket, what)
	if err != nil {
		return err
	}
	defer conn.Close()
	return read(&dataReader{in: patientReader{conn}, onSynced: func() {}})
}

func (v *viewer) ownDumps() ([]Dump, error) {
	if v.service.Dumps == nil {
		return nil, errors.New("the server keeps no dumps: it runs with --dump-limit 0")
	}
	dumps, err := v.service.Dumps.List()
	return slices.DeleteFunc(dumps, func(dump Dump) bool { return v.user != nil && (dump.UID == nil || *dump.UID != v.user.uid) }), err
}

func (v *viewer) sendDumpList() error {
	dumps, err := v.ownDumps()
	if err != nil {
		return err
	}
	return json.NewEncoder(v.data()).Encode(dumps)
}

func (v *viewer) sendDump(name string) error {
	dumps, err := v.ownDumps()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(dumps, func(dump Dump) bool { return dump.Name == name }) {
		return fmt.Errorf("the server has no dump %q for you: `gpumemtop dumps` lists yours", name)
	}
	file, err := v.service.Dumps.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if v.user == nil {
		_, err = io.Copy(v.data(), file)
		return err
	}
	// The user's part is made at once, so that a slow reader keeps nobody else waiting.
	var own bytes.Buffer
	v.beforeAnswer(func() {
		v.listener.users.filtering.Lock()
		defer v.listener.users.filtering.Unlock()
		err = recording.Rewrite(&own, selection.OfUser(v.user.uid).Apply, file)
	})
	if err == nil {
		_, err = own.WriteTo(v.data())
	}
	return err
}
