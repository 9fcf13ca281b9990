package serve

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/net/netutil"

	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
)

const (
	maxConnections = 256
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
		Handler: mux, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
}

func serveHTTP(server *http.Server, listener net.Listener, webConfig string, log *slog.Logger) error {
	return web.Serve(netutil.LimitListener(listener, maxConnections), server, &web.FlagConfig{WebConfigFile: &webConfig}, log)
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if silence := time.Since(s.started) - time.Duration(s.lastBatch.Load()); silence > stalledAfter {
		http.Error(w, fmt.Sprintf("the tracer has been silent for %v", silence.Round(time.Second)), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
