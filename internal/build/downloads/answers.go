package downloads

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"rcache/buildcache/provenance"
	"rcache/fetch"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/httpx"
	"rcache/internal/parallel"
)

// This file answers the requests of a build: from locked files, from the record, or from the network.

type answerer struct {
	ctx      context.Context
	supplier *Supplier
	build    Build
	tarballs map[string]string       // the path of each, by tarballKey
	versions map[string][]lockedFile // of npm's packages, by name

	mu       sync.Mutex
	recorded map[string][]Answer // by request
	bodies   map[string]string   // the path of each, by digest
	isUsed   map[Answer]bool
	outcome  Outcome
}

// newAnswerer fetches all of the record, so that a build never starts with a part of it.
func (s *Supplier) newAnswerer(ctx context.Context, build Build, files []lockedFile) (*answerer, error) {
	a := &answerer{
		ctx: ctx, supplier: s, build: build,
		tarballs: map[string]string{}, versions: map[string][]lockedFile{},
		recorded: map[string][]Answer{}, bodies: map[string]string{}, isUsed: map[Answer]bool{},
	}
	for _, file := range files {
		if file.Ecosystem == locked.NPM {
			a.tarballs[tarballKey(file.From)] = file.path
			a.versions[file.Name] = append(a.versions[file.Name], file)
		}
	}
	if build.Record == nil {
		return a, nil
	}
	return a, parallel.ForEach(ctx, filesAtOnce, build.Record.Answers, func(ctx context.Context, answer Answer) error {
		var body string
		if answer.SHA256 != "" {
			src := answer.Source()
			src.Readers = build.Readers
			var err error
			if body, err = s.fetcher.Get(ctx, src); err != nil {
				return err
			}
		}
		a.add(answer, body)
		return nil
	})
}

// tarballKey is the same for all spellings of a URL that npm and Yarn use.
func tarballKey(address string) string {
	if below, isUsual := locked.InUsualRegistry(address); isUsual {
		address = locked.NPMRegistry + "/" + below
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.ToLower(u.Hostname()) + u.Path
}

func (a *answerer) add(answer Answer, body string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recorded[answer.Request] = append(a.recorded[answer.Request], answer)
	a.bodies[answer.SHA256] = body
}

func (a *answerer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.serveLocked(w, r) {
		return
	}
	asked, body, err := describe(r)
	if err != nil {
		http.Error(w, "rcache: "+err.Error(), http.StatusBadRequest)
		return
	}
	if answer, path, isKnown := a.find(asked); isKnown {
		a.use(answer)
		serveAnswer(w, r, answer, path)
		return
	}
	if a.build.Recording || a.build.Unconfined && a.build.Record.Digest() == "" {
		a.forward(w, r, asked, body)
		return
	}
	a.miss(asked.URL)
	http.Error(w, "rcache: the build has no network, and no mirror has "+asked.URL, http.StatusNotFound)
}

func (a *answerer) serveLocked(w http.ResponseWriter, r *http.Request) (isServed bool) {
	if tarball := a.tarballs[tarballKey(r.URL.String())]; tarball != "" {
		serveAnswer(w, r, Answer{Status: http.StatusOK, Type: "application/octet-stream"}, tarball)
		return true
	}
	versions := a.versions[strings.TrimPrefix(r.URL.Path, "/")]
	if _, isUsual := locked.InUsualRegistry(r.URL.String()); !isUsual || len(versions) == 0 {
		return false
	}
	list, err := packument(versions)
	if err != nil {
		http.Error(w, "rcache: "+err.Error(), http.StatusNotFound)
		return true
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(list) // the client tells of its own failure
	return true
}

// find takes the answer in another format if there is no other way, as the site's tools may be of another release.
func (a *answerer) find(asked Answer) (answer Answer, body string, isKnown bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	answers := a.recorded[asked.Request]
	if i := slices.IndexFunc(answers, func(known Answer) bool { return known.Accept == asked.Accept }); i >= 0 {
		return answers[i], a.bodies[answers[i].SHA256], true
	}
	if len(answers) == 0 || a.build.Recording {
		return Answer{}, "", false
	}
	answer = slices.MinFunc(answers, func(a, b Answer) int { return strings.Compare(a.Accept, b.Accept) })
	return answer, a.bodies[answer.SHA256], true
}

func (a *answerer) use(answer Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isRepeat := a.isUsed[answer]
	a.isUsed[answer] = true
	if isRepeat || answer.SHA256 == "" {
		return
	}
	address, _, _ := strings.Cut(answer.URL, "?")
	a.outcome.Materials = append(a.outcome.Materials, provenance.Material{
		Role: provenance.Download, Name: path.Base(address), URI: address,
		Digests: map[string]string{"sha256": answer.SHA256},
	})
}

func (a *answerer) miss(address string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.outcome.Missed, address) {
		a.outcome.Missed = append(a.outcome.Missed, address)
	}
}

func serveAnswer(w http.ResponseWriter, r *http.Request, answer Answer, body string) {
	answer.setHeaders(w)
	if body == "" {
		w.WriteHeader(answer.Status)
		return
	}
	file, err := os.Open(body)
	if err != nil {
		http.Error(w, "rcache: "+err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()
	http.ServeContent(w, r, "", time.Time{}, file)
}

func (answer Answer) setHeaders(w http.ResponseWriter) {
	w.Header()["Content-Type"] = nil // keeps the server from guessing one
	if answer.Type != "" {
		w.Header().Set("Content-Type", answer.Type)
	}
	if answer.Location != "" {
		w.Header().Set("Location", answer.Location)
	}
}

// forward asks the network, and passes the body on while it is being kept.
func (a *answerer) forward(w http.ResponseWriter, r *http.Request, answer Answer, body []byte) {
	response, err := a.ask(r, answer.Method, body)
	if err != nil {
		a.miss(answer.URL)
		http.Error(w, fmt.Sprintf("rcache: %s: %v", answer.URL, httpx.NoAnswer(err)), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	answer.Status = response.StatusCode
	answer.Type = response.Header.Get("Content-Type")
	if next, err := response.Location(); err == nil {
		next.User = nil
		answer.Location = next.String()
	}
	answer.setHeaders(w)
	w.Header()["Www-Authenticate"] = response.Header["Www-Authenticate"]
	w.WriteHeader(answer.Status)
	switch {
	case answer.Status/100 == 2:
		a.keepBody(answer, io.TeeReader(response.Body, lenientWriter{w}))
	case answer.Status/100 == 3, answer.Status == http.StatusNotFound, answer.Status == http.StatusGone:
		a.keep(answer, "") // Tools ask for many files that need not exist.
	default: // The tool may try again, as with a login.
		_, _ = io.Copy(w, response.Body)
	}
}

// A lenientWriter lets a download finish whose client has what it wants.
type lenientWriter struct{ io.Writer }

func (w lenientWriter) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

// ask sends a request for the whole of a file, with the build's other headers.
func (a *answerer) ask(r *http.Request, method string, body []byte) (*http.Response, error) {
	address, authorization := r.URL.String(), ""
	if method == http.MethodGet { // the user's login serves only to read
		address, authorization = a.supplier.registries.Redirect(address)
	}
	request, err := http.NewRequestWithContext(a.ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, values := range r.Header {
		isOfTransfer := slices.Contains([]string{"Accept-Encoding", "Connection", "Range", "Upgrade"}, name)
		if !isOfTransfer && !strings.HasPrefix(name, "If-") && !strings.HasPrefix(name, "Proxy-") {
			request.Header[name] = values
		}
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	client := a.supplier.fetcher.Client()
	follow := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// A new query is often a signature, and the user's own registry is nobody else's business.
		isPlain := next.URL.RawQuery == "" || next.URL.RawQuery == r.URL.RawQuery
		if len(via) == 1 && isPlain && address == r.URL.String() && !hasSecret(next.URL) {
			return http.ErrUseLastResponse
		}
		return follow(next, via)
	}
	return client.Do(request)
}

func hasSecret(u *url.URL) bool {
	const gitsQuery = "service=git-upload-pack"
	return u.RawQuery != gitsQuery && fetch.RedactExceptSelectors(u.String()) != u.String()
}

func (a *answerer) keepBody(answer Answer, content io.Reader) {
	watched := &watchedReader{Reader: content}
	digest, body, err := a.supplier.fetcher.Keep(a.ctx, watched, "", a.build.Readers)
	if err != nil {
		if watched.err == nil { // A transfer that breaks is for the tool to try again.
			a.fail(fmt.Errorf("keeping %s: %w", answer.URL, err))
		}
		panic(http.ErrAbortHandler) // net/http's way to show the client that the body is not whole
	}
	answer.SHA256 = digest.Hex()
	a.keep(answer, body)
}

// A watchedReader remembers why reading failed.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func (a *answerer) keep(answer Answer, body string) {
	a.add(answer, body)
	a.use(answer)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outcome.Recorded = append(a.outcome.Recorded, answer)
}

func (a *answerer) fail(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outcome.Err = errors.Join(a.outcome.Err, err)
}
