package testenv

import (
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"
)

// Faults says how a [Proxy] misbehaves. The zero value passes everything on.
type Faults struct {
	Delay time.Duration // before each request
	Rate  int64         // if not 0, the most bytes a second that all answers together carry

	// The shares of requests, from 0 to 1, that meet each fault, drawn from Seed.
	Resets      float64 // the connection is reset, and the server never sees the request
	Unavailable float64 // the answer is 503, and the server never sees the request
	LostReplies float64 // the server does the work, and then the connection is reset
	ShortReads  float64 // the answer breaks off half way through its body
	Seed        uint64

	// Intercept, if set, gets the requests that meet no fault.
	Intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)
}

// A Proxy stands on loopback in front of an HTTP server, records requests and
// injects faults. It keeps the Host header, so signed S3 requests stay valid.
type Proxy struct {
	URL string

	front  *httptest.Server
	server *httputil.ReverseProxy

	mu       sync.Mutex
	faults   Faults
	dice     *rand.Rand
	requests []string
	injected int
	sent     int64     // bytes of the answers' bodies
	busyTill time.Time // when the link has carried all that it was given
}

// StartProxy runs a proxy for the server at target until the test ends.
func StartProxy(t testing.TB, target string, faults Faults) *Proxy {
	p := NewProxy(target, faults)
	t.Cleanup(p.Stop)
	return p
}

// NewProxy runs a proxy until Stop.
func NewProxy(target string, faults Faults) *Proxy {
	p := &Proxy{server: httputil.NewSingleHostReverseProxy(Must(url.Parse(target)))}
	p.server.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	p.server.ErrorLog = log.New(io.Discard, "", 0)
	p.Set(faults)
	p.front = httptest.NewServer(http.HandlerFunc(p.serve))
	p.URL = p.front.URL
	return p
}

// Stop ends the proxy.
func (p *Proxy) Stop() {
	p.front.CloseClientConnections()
	p.front.Close()
}

// Set replaces the faults.
func (p *Proxy) Set(faults Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults, p.dice = faults, rand.New(rand.NewPCG(faults.Seed, 0))
}

// TakeRequests returns the requests since it was last called, each as "METHOD /path?query".
func (p *Proxy) TakeRequests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

// TakeSent returns the bytes in the bodies of answers since it was last called.
func (p *Proxy) TakeSent() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	sent := p.sent
	p.sent = 0
	return sent
}

// A linkWriter counts the body of an answer, and holds it to the proxy's rate.
type linkWriter struct {
	http.ResponseWriter
	proxy *Proxy
}

func (w *linkWriter) Write(data []byte) (int, error) {
	time.Sleep(w.proxy.carry(len(data)))
	return w.ResponseWriter.Write(data)
}

// Unwrap lets an [http.ResponseController] reach the connection.
func (w *linkWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// carry returns how long the link needs until it has carried so many more bytes.
func (p *Proxy) carry(bytes int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent += int64(bytes)
	if p.faults.Rate == 0 {
		return 0
	}
	// A writer that has overslept may catch up, or the link would be slower than it says.
	const grace = 10 * time.Millisecond
	if idleSince := time.Now().Add(-grace); p.busyTill.Before(idleSince) {
		p.busyTill = idleSince
	}
	p.busyTill = p.busyTill.Add(time.Duration(bytes) * time.Second / time.Duration(p.faults.Rate))
	return time.Until(p.busyTill)
}

// Injected counts the requests that met a fault.
func (p *Proxy) Injected() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.injected
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	faults, fault := p.draw(r)
	time.Sleep(faults.Delay)
	w = &linkWriter{ResponseWriter: w, proxy: p}
	switch {
	case fault != nil:
		fault(w, r)
	case faults.Intercept != nil:
		faults.Intercept(w, r, p.server)
	default:
		p.server.ServeHTTP(w, r)
	}
}

func (p *Proxy) draw(r *http.Request) (Faults, http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, r.Method+" "+r.RequestURI)
	roll := p.dice.Float64()
	for _, fault := range []struct {
		share  float64
		inject http.HandlerFunc
	}{
		{p.faults.Resets, reset},
		{p.faults.Unavailable, unavailable},
		{p.faults.LostReplies, p.loseReply},
		{p.faults.ShortReads, p.cutReply},
	} {
		if roll -= fault.share; roll < 0 {
			p.injected++
			return p.faults, fault.inject
		}
	}
	return p.faults, nil
}

func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0) // makes Close send a reset
		conn.Close()
	}
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (p *Proxy) loseReply(w http.ResponseWriter, r *http.Request) {
	p.server.ServeHTTP(httptest.NewRecorder(), r)
	reset(w, r)
}

func (p *Proxy) cutReply(w http.ResponseWriter, r *http.Request) {
	cutting := *p.server
	cutting.FlushInterval = -1
	cutting.ModifyResponse = func(resp *http.Response) error {
		resp.Body = &cutBody{resp.Body, max(resp.ContentLength/2, 1)}
		return nil
	}
	cutting.ServeHTTP(w, r)
}

type cutBody struct {
	io.ReadCloser
	left int64
}

func (b *cutBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, errors.New("cut") // on which the reverse proxy drops the connection
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	return n, err
}
