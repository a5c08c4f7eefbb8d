package cache_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/cache/cachetest"
	"rcache/internal/testenv"
)

const bucketURL = "s3://" + testenv.Bucket

// zeros is an endless source that takes no memory.
type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	return len(p), nil
}

func TestMinIO(t *testing.T) {
	server := testenv.StartMinIO(t)
	server.Setenv(t)
	t.Run("Conforms", func(t *testing.T) {
		cachetest.Run(t, func(t *testing.T) cache.Store { return open(t, bucketURL+"/"+path.Base(t.Name())) })
	})
	for name, test := range map[string]func(*testing.T, *testenv.MinIO){
		"FindsCredentials":           findsCredentials,
		"ExplainsRefusals":           explainsRefusals,
		"SurvivesFaults":             survivesFaults,
		"InterruptAbortsUpload":      interruptAbortsUpload,
		"SmallUploadsTakeLittleRoom": smallUploadsTakeLittleRoom,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
	for upload := range server.Client.ListIncompleteUploads(t.Context(), testenv.Bucket, "", true) {
		t.Errorf("an upload was left unfinished: %+v", upload)
	}
}

func TestOtherS3Servers(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testenv.S3Server{
		"SeaweedFS": testenv.StartSeaweedFS,
		"Garage":    testenv.StartGarage,
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			server.Setenv(t)
			cachetest.Run(t, func(t *testing.T) cache.Store { return open(t, bucketURL+"/"+path.Base(t.Name())) })
			t.Run("SurvivesFaults", func(t *testing.T) { survivesFaults(t, server) })
		})
	}
}

func findsCredentials(t *testing.T, server *testenv.MinIO) {
	must(t, put(t, open(t, bucketURL), "private", "x"))
	settings := filepath.Join(t.TempDir(), "config")
	const profile = "\ufeff[profile site]\r\nendpoint_url = %s\r\n" +
		"aws_access_key_id = %s\r\naws_secret_access_key = %s\r\n"
	must(t, os.WriteFile(settings, fmt.Appendf(nil, profile,
		server.Endpoint, server.AccessKey, server.SecretKey), 0o600))
	token := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(token, []byte("job-token"), 0o600))
	sts := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") == "job-token" {
			fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
<AssumeRoleWithWebIdentityResult>
<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey></Credentials>
</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, server.AccessKey, server.SecretKey)
		}
	})
	for name, c := range map[string]struct {
		env   map[string]string
		query string
		opts  cache.S3Options
	}{
		"mirror keys": {
			env:  map[string]string{"AWS_ACCESS_KEY_ID": "wrong", "AWS_SECRET_ACCESS_KEY": "wrong"},
			opts: cache.S3Options{AccessKeyID: server.AccessKey, SecretAccessKey: server.SecretKey},
		},
		"profile": {env: map[string]string{"AWS_PROFILE": "site", "AWS_ENDPOINT_URL": ""}},
		"profile in URL": {
			env:   map[string]string{"AWS_ACCESS_KEY_ID": "wrong"},
			query: "?profile=site&addressing=path",
		},
		"web identity": {env: map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ENDPOINT_URL_STS": sts}},
		"Spack's name": {
			env: map[string]string{"AWS_PROFILE": "site", "S3_ENDPOINT_URL": server.Endpoint, "AWS_ENDPOINT_URL": sts},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.ClearAWS(t)
			t.Setenv("AWS_CONFIG_FILE", settings)
			t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			store, err := cache.Open(bucketURL+c.query, cache.Options{S3: c.opts})
			must(t, err)
			_, err = store.Stat(t.Context(), "private")
			must(t, err)
		})
	}
}

func explainsRefusals(t *testing.T, server *testenv.MinIO) {
	must(t, put(t, open(t, bucketURL), "public/x", "for all"))
	wantError(t, put(t, open(t, "s3://misspelt"), "x", ""), nil, `no bucket "misspelt"`)

	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	_, err := read(t, open(t, bucketURL), "public/x")
	wantError(t, err, cache.ErrDenied, "check the credentials")

	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	_, err = cache.Open(bucketURL, cache.Options{})
	wantError(t, err, nil, "half of an access key")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	must(t, server.Client.SetBucketPolicy(t.Context(), testenv.Bucket, `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject",
		"Resource": "arn:aws:s3:::`+testenv.Bucket+`/public/*"}]}`))
	anonymous := open(t, bucketURL)
	if got, err := read(t, anonymous, "public/x"); got != "for all" {
		t.Errorf("an anonymous read gave %q, %v", got, err)
	}
	wantError(t, put(t, anonymous, "public/x", ""), cache.ErrDenied, "no credentials were found")

	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("AWS_ENDPOINT_URL_STS", server.Endpoint)
	_, err = read(t, open(t, bucketURL), "public/x")
	wantError(t, err, cache.ErrMisconfigured, "get AWS credentials")
}

// behindProxy returns a store whose requests pass through intercept.
func behindProxy(
	t *testing.T, server *testenv.MinIO, intercept func(w http.ResponseWriter, r *http.Request, next http.Handler),
) cache.Store {
	proxy := testenv.StartProxy(t, server.Endpoint, testenv.Faults{Intercept: intercept})
	return open(t, bucketURL+"/"+path.Base(t.Name())+"?endpoint="+proxy.URL)
}

func survivesFaults(t *testing.T, server *testenv.MinIO) {
	var seen sync.Map
	store := behindProxy(t, server, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// Each kind of request fails the first time: an upload by a reset, others by a 503.
		_, again := seen.LoadOrStore(r.Method+r.URL.Path+r.URL.Query().Get("partNumber"), true)
		switch {
		case again:
			next.ServeHTTP(w, r)
		case r.Method == http.MethodPut:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	for key, size := range map[string]int64{"single": 2 << 20, "multipart": 17 << 20} {
		must(t, store.Put(t.Context(), key, zeros{}, size))
		if got, err := read(t, store, key); int64(len(got)) != size {
			t.Errorf("%s has %d bytes, %v", key, len(got), err)
		}
		must(t, store.Delete(t.Context(), key))
	}
}

func interruptAbortsUpload(t *testing.T, server *testenv.MinIO) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var aborted atomic.Bool
	store := behindProxy(t, server, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			interrupt()
		}
		aborted.CompareAndSwap(false, r.Method == http.MethodDelete)
		next.ServeHTTP(w, r)
	})
	wantError(t, store.Put(ctx, "big", zeros{}, 200<<20), context.Canceled, "big")
	_, err := store.Stat(t.Context(), "big")
	wantError(t, err, cache.ErrNotFound, "big")
	if !aborted.Load() {
		t.Error("the upload was not aborted")
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func smallUploadsTakeLittleRoom(t *testing.T, _ *testenv.MinIO) {
	store := open(t, bucketURL)
	allocated := allocatedBy(func() {
		var group errgroup.Group
		for i := range 16 {
			group.Go(func() error { return store.Put(t.Context(), fmt.Sprint("small/", i), zeros{}, 4096) })
		}
		must(t, group.Wait())
	})
	if allocated > 16<<20 {
		t.Errorf("16 uploads of 4 KiB allocated %d bytes", allocated)
	}
}

// The server counts the parts and drops them, so the test needs no disk.
func TestUploadAboveFiveGiBTakesLittleRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 5 GiB over loopback")
	}
	const size = 5<<30 + 1
	var received, connections atomic.Int64
	var completed atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && r.URL.Query().Has("partNumber"):
			n, _ := io.Copy(io.Discard, r.Body)
			received.Add(n)
			w.Header().Set("ETag", `"part"`)
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			completed.Store(true)
			fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>rcache</Bucket></CompleteMultipartUploadResult>")
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	testenv.ClearAWS(t)
	store := open(t, bucketURL+"?region=here&endpoint="+server.URL)
	allocated := allocatedBy(func() { must(t, store.Put(t.Context(), "huge", zeros{}, size)) })
	if received.Load() != size || !completed.Load() || allocated > 64<<20 || connections.Load() > 32 {
		t.Errorf("sent %d bytes over %d connections, completed %v, allocated %d",
			received.Load(), connections.Load(), completed.Load(), allocated)
	}
}
