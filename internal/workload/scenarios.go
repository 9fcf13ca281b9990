// Package workload holds the built-in OpenCL workloads, and runs them.
package workload

import "time"

const (
	kib = 1 << 10
	mib = 1 << 20
)

// Scenario is a named workload.
type Scenario struct {
	Name, About string

	rounds int
	pace   time.Duration
	play   func(*run)
}

// trendPace spreads a scenario over enough time for its trend to be judged.
const trendPace = 50 * time.Millisecond

// Scenarios lists the workloads. The first is the default.
var Scenarios = []Scenario{
	{"steady", "makes, writes, reads and releases the same buffers in each round", 60, trendPace, steady},
	{"leak", "forgets one buffer in each round", 60, trendPace, leak},
	{"retain", "retains and releases in balance", 20, 0, retain},
	{"sub-buffers", "releases buffers before their views", 20, 0, subBuffers},
	{"mapped", "maps and unmaps buffers, and releases the last one while it is mapped", 10, 0, mapped},
	{"queued", "releases buffers while their commands wait in a queue", 3, 0, queued},
	{"images", "makes every type of image through every call, and views of buffers", 3, 0, images},
	{"svm", "frees shared virtual memory directly, through a queue and in a callback", 12, 0, svm},
	{"kernels", "builds a program and runs its kernel, with a sampler and events", 10, 0, kernels},
	{"threads", "has 8 threads make and release buffers at once", 10, 0, threads},
	{"failures", "makes calls that the runtime must refuse", 3, 0, failures},
	{"spike", "holds 256 MiB for about a millisecond", 3, trendPace, spike},
	{"random", "mixes buffers, views, images, SVM and references as --seed decides", 100, 0, random},
	{"clock", "measures the offset of the device's clock", 1, 0, clock},

	{"context-leak", "releases all but an event, which keeps its queue and context", 8, 8 * trendPace, contextLeak},
	{"event-leak", "chains two commands through an event that it never releases", 60, trendPace, eventLeak},
	{"retain-leak", "creates, retains, and releases only once", 60, trendPace, retainLeak},
	{"frame-leak", "makes 8 frames for each job, and releases 6", 60, trendPace, frameLeak},
	{"ratchet", "asks a pool for ever larger blocks, and the pool keeps the old ones", 60, trendPace, ratchet},
	{"enqueue-failure", "has its creations succeed, and then an enqueue fail for lack of memory", 1, 0, enqueueFailure},
	{"neighbour", "has another process come and go while it holds its own memory", 1, 0, neighbour},

	{"warm-up", "is no leak: grows at first, then stays level", 60, trendPace, warmUp},
	{"workspace", "is no leak: makes one workspace halfway", 60, trendPace, workspace},
	{"sawtooth", "is no leak: fills a cache and empties it, again and again", 60, trendPace, sawtooth},
	{"retry", "is no leak: after a failed allocation, empties its cache and succeeds", 60, trendPace, retry},
}
