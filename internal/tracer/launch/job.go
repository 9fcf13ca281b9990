package launch

import (
	"os"

	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/source/agent"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// job is the agent's files for one command, and the companion that keeps them.
type job struct {
	*agent.Job
	companion *companion
	user      *invoker.User // nil for our own
}

func startJob(args []string, user *invoker.User) (*job, error) {
	files, err := agent.NewJob()
	if err != nil {
		return nil, err
	}
	beside, err := startCompanion(args, user, files.Files(), false)
	if err != nil {
		files.Close()
		return nil, err
	}
	return &job{files, beside, user}, nil
}

func (j *job) writeLibrary(options tracer.Options, onlyHolds bool) (path string, err error) {
	plan := agent.Plan{
		Table: registry.Table(false), OnlyHolds: onlyHolds, HoldsAtStart: options.Heap, Stacks: options.Stacks, Deep: options.Deep,
		Keeper: j.companion.pid, KeptFrom: firstKeptFile, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
	}
	if j.user != nil {
		plan.UID, plan.GID = j.user.Credential.Uid, j.user.Credential.Gid
	}
	return j.Write(plan)
}

// observe starts a trace with the agent as its source.
func (j *job) observe(options tracer.Options, sink stream.Sink) (*tracer.Tracer, error) {
	return tracer.StartWith(j.Source(), options, j.WithPoolGaps(sink))
}

func (j *job) close() {
	j.Close()
	j.companion.dismiss()
}
