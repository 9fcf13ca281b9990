package serve

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/exporter-toolkit/web"

	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
)

const (
	maxConnections = 128
	answerTimeout  = 30 * time.Second
	// stalledAfter is forty of the tracer's ticks.
	stalledAfter = 10 * time.Second
)

// Routes maps the patterns of the HTTP server to their handlers.
var Routes = map[string]func(*Server) http.Handler{
	"GET /metrics": func(s *Server) http.Handler { return metrics.Handler(s.books, s.status) },
	"GET /healthz": func(s *Server) http.Handler { return http.HandlerFunc(s.health) },
	"GET /{$}":     func(*Server) http.Handler { return http.RedirectHandler("metrics", http.StatusFound) },
}

func (s *Server) newHTTPServer() *http.Server {
	mux := http.NewServeMux()
	for pattern, handler := range Routes {
		mux.Handle(pattern, handler(s))
	}
	return &http.Server{
		// This makes each answer in memory first, so a client that does not read holds no scrape open.
		Handler:   http.TimeoutHandler(mux, answerTimeout, "the server is too busy"),
		ConnState: new(connections).note, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: answerTimeout, IdleTimeout: 2 * time.Minute,
	}
}

func serveHTTP(server *http.Server, listener net.Listener, webConfig string, log *slog.Logger) error {
	return web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &webConfig}, log)
}

// connections makes room for a new connection by closing the one that has been still for longest.
// A limit that made new ones wait would let stalled clients hold up /healthz.
type connections struct {
	mu   sync.Mutex
	open []net.Conn // the one that was active last comes last
}

func (c *connections) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.open)
	c.open = slices.DeleteFunc(c.open, func(known net.Conn) bool { return known == conn })
	if evicted := state != http.StateNew && len(c.open) == before; !evicted && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		go c.open[0].Close() // with TLS, this writes to the peer
		c.open = slices.Delete(c.open, 0, 1)
	}
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if silence := time.Since(s.started) - time.Duration(s.lastBatch.Load()); silence > stalledAfter {
		http.Error(w, fmt.Sprintf("the tracer has been silent for %v", silence.Round(time.Second)), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
