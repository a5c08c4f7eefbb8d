package fetch_test

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rcache/fetch"
	"rcache/internal/testenv"
	"rcache/verify"
)

func TestWrongBodyIsReportedAndNeverStored(t *testing.T) {
	const page = "<html>Buy now</html>"
	advert := serve(t, text(page))
	bad, good := serve(t, redirect(advert+"/ad?Expires=77")), serve(t, text("code"))
	report := []string{
		advert + "/ad",
		fmt.Sprint(len(page), " bytes"),
		verify.Sum([]byte(page)).Hex(),
		verify.Sum([]byte("code")).Hex(),
	}

	s := newSite(t, fetch.Options{})
	if message := s.wantError(t, download("code", bad), report...); strings.Contains(message, "Expires") {
		t.Error(message)
	}
	if left := filesIn(s.cache); left != nil {
		t.Errorf("stored %q", left)
	}
	s.wantBody(t, download("code", bad, good), "code")
	wantParts(t, s.warnings, report...)
}

func TestCacheThenMirrorsInOrderThenUpstream(t *testing.T) {
	var asked []string
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		place, _, _ := strings.Cut(r.URL.Path[1:], "/")
		if asked = append(asked, place); place != "upstream" {
			w.WriteHeader(map[string]int{"empty": 404, "closed": 403}[place])
		}
		fmt.Fprint(w, "code")
	})
	src := download("code", server+"/upstream")
	mirrors := []fetch.Mirror{{URL: t.TempDir()}, {URL: server + "/empty"}, {URL: server + "/closed/"}}
	s := newSite(t, fetch.Options{Mirrors: mirrors})
	s.wantBody(t, src, "code")
	s.wantBody(t, src, "code")
	if got := strings.Join(asked, " "); got != "empty closed upstream" {
		t.Errorf("asked %s", got)
	}
	if strings.Count(s.warnings, "\n") != 1 || !strings.Contains(s.warnings, "denied") {
		t.Errorf("only the denial deserves a warning:\n%s", s.warnings)
	}

	writeFile(testenv.Must(s.Get(t.Context(), src)), "c0de")
	s.wantBody(t, src, "code")
	wantParts(t, s.warnings, "damaged download")

	asked = nil
	offline := newSite(t, fetch.Options{Offline: true, Mirrors: []fetch.Mirror{{URL: "file://" + s.cache}}})
	offline.wantBody(t, src, "code")
	src.Instructions = "Ask the vendor."
	newSite(t, fetch.Options{Offline: true}).wantError(t, src, "is offline", "Ask the vendor.")
	if asked != nil {
		t.Errorf("asked %s offline", asked)
	}
}

func TestDigestIsNeededAndAlwaysChecked(t *testing.T) {
	src := download("code", serve(t, text("code")))
	src.Digest = fmt.Sprintf("%x", md5.Sum([]byte("code")))
	newSite(t, fetch.Options{}).wantBody(t, src, "code")
	src.Digest = ""
	newSite(t, fetch.Options{}).wantError(t, src, "no digest")
	lax := newSite(t, fetch.Options{NoChecksum: true})
	lax.wantBody(t, src, "code")
	lax.wantError(t, download("other", src.URL()), "wrong content")
}

// cutShort sends 15% of the body from where Range says, or from the start, and then calls end.
func cutShort(body string, ranges bool, sent *atomic.Int64, end func(*http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		offset := 0
		if ranges {
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset)
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(body)-offset))
		if offset > 0 {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, len(body)-1, len(body)))
			w.WriteHeader(http.StatusPartialContent)
		}
		piece := body[offset:min(len(body), offset+len(body)*15/100)]
		sent.Add(int64(len(piece)))
		fmt.Fprint(w, piece)
		w.(http.Flusher).Flush()
		end(r)
	}
}

func hangUp(*http.Request)  {}
func stall(r *http.Request) { <-r.Context().Done() }

func TestShortReadsResumeByRange(t *testing.T) {
	t.Parallel()
	body := content()
	for _, end := range []func(*http.Request){hangUp, stall} {
		var sent atomic.Int64
		s := newSite(t, fetch.Options{IdleTimeout: 300 * time.Millisecond})
		s.wantBody(t, download(body, serve(t, cutShort(body, true, &sent, end))), body)
		if sent.Load() >= 2*int64(len(body)) {
			t.Errorf("the server sent %d bytes for a file of %d", sent.Load(), len(body))
		}
	}
}

func TestShortReadIsNamedAndALaterRunGoesOn(t *testing.T) {
	t.Parallel()
	body := content()
	broken := download(body, serve(t, cutShort(body, false, new(atomic.Int64), hangUp)))
	for name, next := range map[string]http.HandlerFunc{
		"ignores Range": text(body),
		"honours Range": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") == "" {
				t.Error("the download started again")
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, fetch.Options{})
			message := s.wantError(t, broken, "short read", fmt.Sprint("of ", len(body)))
			if strings.Contains(message, "digest") {
				t.Error(message)
			}
			newSite(t, fetch.Options{CacheDir: s.cache}).wantBody(t, download(body, serve(t, next)), body)
		})
	}
}

func TestWrongStartFromOneServerDoesNotSpoilTheNext(t *testing.T) {
	t.Parallel()
	body := content()
	good := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
	})
	bad := serve(t, cutShort(strings.Repeat("x", len(body)), false, new(atomic.Int64), hangUp))
	newSite(t, fetch.Options{}).wantBody(t, download(body, bad, good), body)
}

func TestContentEncodingIsNotDecoded(t *testing.T) {
	var tarball bytes.Buffer
	testenv.Must(0, gzip.NewWriter(&tarball).Close())
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, tarball.String())
	})
	newSite(t, fetch.Options{}).wantBody(t, download(tarball.String(), url), tarball.String())
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	netrc := filepath.Join(t.TempDir(), "netrc")
	writeFile(netrc, "\ufeff# site\r\ndefault login no password no\r\n"+
		"machine 127.0.0.1\r\n  login ann password \"s3 cret\"\r\n")
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if leaked := r.Header.Get("Authorization") + r.Header.Get("Cookie") + r.Header.Get("Referer"); leaked != "" {
			t.Errorf("another port was told %q", leaked)
		}
		fmt.Fprint(w, "code")
	})
	gate := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "s3 cret" || r.Header.Get("Cookie") != "terms=yes":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/inner":
			redirect("http://"+r.Host+"/inner")(w, r)
		default:
			redirect(storage+"/?X-Amz-Signature=abc")(w, r)
		}
	})
	src := download("code", gate)
	src.Cookie = "terms=yes"
	newSite(t, fetch.Options{Netrc: netrc}).wantBody(t, src, "code")
	src.URLs = []string{strings.Replace(gate, "//", "//ann:s3%20cret@", 1)}
	newSite(t, fetch.Options{}).wantBody(t, src, "code")

	src.URLs = []string{strings.Replace(gate, "//", "//ann:hunter2@", 1) + "/?id=7&private_token=hunter2"}
	mirrored := newSite(t, fetch.Options{Mirrors: []fetch.Mirror{{URL: src.URL()}}})
	message := mirrored.wantError(t, src, "denied", "id=xxxxx")
	if strings.Contains(message, "hunter2") {
		t.Error(message)
	}
}

func TestSiteCertificates(t *testing.T) {
	server := httptest.NewUnstartedServer(text("code"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	dir, src := t.TempDir(), download("code", server.URL)
	block := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	writeFile(dir+"/ca.pem", string(pem.EncodeToMemory(block)))
	newSite(t, fetch.Options{}).wantError(t, src, "certificate")
	newSite(t, fetch.Options{Certificates: dir}).wantBody(t, src, "code")
	newSite(t, fetch.Options{Certificates: dir + "/ca.pem"}).wantBody(t, src, "code")
}

func TestConnectionsAreLimitedAndOneFileIsFetchedOnce(t *testing.T) {
	var running, requests atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); running.Add(1) > 2 {
			t.Error("more than two transfers at once")
		}
		time.Sleep(10 * time.Millisecond)
		running.Add(-1)
		fmt.Fprint(w, r.URL.Path)
	})
	s := newSite(t, fetch.Options{ConnectionsPerHost: 2})
	var wg sync.WaitGroup
	for i := range 24 {
		wg.Go(func() {
			path := fmt.Sprint("/", i%8)
			if _, err := s.Get(t.Context(), download(path, url+path)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if requests.Load() != 8 || len(filesIn(s.cache)) != 8 {
		t.Errorf("%d requests left %q", requests.Load(), filesIn(s.cache))
	}
}

func TestListPagesAreTheLastResort(t *testing.T) {
	pages := map[string]string{
		"/list/": `<a href="../">up</a> <a href="?C=N">sort</a>
			<A HREF=old/>old</A> <a href="my-pkg-1.0.1.tar.gz">`,
		"/list/old/":                  `<a href='My_Pkg-1.0.tar.gz.asc'></a><a href='My_Pkg-1.0.tar.gz#sha256=1'>`,
		"/list/old/My_Pkg-1.0.tar.gz": "code",
		"/list/my-pkg-1.0.1.tar.gz":   "newer",
	}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, pages[r.URL.Path])
	})
	src := download("code", url+"/my-pkg-1.0.tar.gz")
	src.Search = &fetch.Search{Pages: []string{url + "/list/"}}
	newSite(t, fetch.Options{}).wantError(t, src, "not found")
	src.Search.Depth = 1
	newSite(t, fetch.Options{}).wantBody(t, src, "code")
}

// speakFTP serves pub/f.tar.gz to one client, and breaks off each transfer after half of the file.
func speakFTP(conn net.Conn, body string) {
	defer conn.Close()
	control := textproto.NewConn(conn)
	data := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer data.Close()
	offset := 0
	for answer := "220 ready"; control.PrintfLine("%s", answer) == nil; {
		line, err := control.ReadLine()
		if err != nil {
			return
		}
		switch verb, argument, _ := strings.Cut(line, " "); {
		case verb == "REST":
			offset, answer = testenv.Must(strconv.Atoi(argument)), "350 go on"
		case verb == "RETR" && argument == "pub/f.tar.gz":
			testenv.Must(0, control.PrintfLine("150 sending"))
			transfer := testenv.Must(data.Accept())
			fmt.Fprint(transfer, body[offset:min(len(body), offset+len(body)/2)])
			transfer.Close()
			answer = "226 done"
		default:
			answer = map[string]string{
				"USER": "331 password", "PASS": "230 welcome", "TYPE": "200 binary", "FEAT": "500 no",
				"RETR": "550 no such file",
				"SIZE": fmt.Sprint("213 ", len(body)),
				"EPSV": fmt.Sprintf("229 passive (|||%d|)", data.Addr().(*net.TCPAddr).Port),
			}[verb]
		}
	}
}

func TestFTPResumes(t *testing.T) {
	body, listener := content(), testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go speakFTP(conn, body)
		}
	}()
	s, url := newSite(t, fetch.Options{}), "ftp://"+listener.Addr().String()
	s.wantError(t, download(body, url+"/other.tar.gz"), "not found")
	s.wantBody(t, download(body, url+"/pub/f.tar.gz"), body)
}

func TestSiteCertificatesServeAnS3Mirror(t *testing.T) {
	testenv.ClearAWS(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Now(), strings.NewReader("code"))
	}))
	defer server.Close()
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	writeFile(certificate, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	mirrors := []fetch.Mirror{{URL: "s3://sources?region=here&endpoint=" + server.URL}}
	newSite(t, fetch.Options{Mirrors: mirrors, Certificates: certificate}).wantBody(t, download("code"), "code")
}

func TestDeadMirrorIsAskedForOneSourceOnly(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	mirror := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	})
	s := newSite(t, fetch.Options{Mirrors: []fetch.Mirror{{URL: mirror}}})
	s.wantBody(t, download("first", serve(t, text("first"))), "first")
	requests.Store(0)
	s.wantBody(t, download("second", serve(t, text("second"))), "second")
	if requests.Load() > 0 {
		t.Errorf("the mirror got %d more requests", requests.Load())
	}
}
