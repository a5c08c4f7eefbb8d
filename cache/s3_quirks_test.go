package cache_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/internal/testenv"
)

func s3Error(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Amz-Request-Id", "1")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Refused.</Message></Error>", code)
}

// fakeObject takes any upload, and has an empty object at every key.
func fakeObject(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("ETag", `"tag"`)
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	switch query := r.URL.Query(); {
	case query.Has("location"):
		fmt.Fprint(w, "<LocationConstraint>here</LocationConstraint>")
	case query.Has("uploads"):
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case r.Method == http.MethodPost:
		fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>rcache</Bucket></CompleteMultipartUploadResult>")
	}
}

func openFake(t *testing.T, handle func(n int32, w http.ResponseWriter, r *http.Request)) cache.Store {
	store, err := cache.Open(bucketURL+"?region=here&endpoint="+serve(t, handle), cache.Options{
		S3: cache.S3Options{AccessKeyID: "id", SecretAccessKey: "secret"}, Landmark: "landmark",
	})
	must(t, err)
	return store
}

var uploadSizes = []int64{10, 2 << 20, 17 << 20} // signed, unsigned, and in parts

func TestUploadsAskForNothingThatServersLack(t *testing.T) {
	testenv.ClearAWS(t)
	store := openFake(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		headers := strings.ToLower(fmt.Sprint(r.Header, r.TransferEncoding))
		switch has := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(headers, word) })
		}; {
		case has("chunked", "streaming", "x-amz-checksum", "x-amz-sdk-checksum", "trailer"):
			s3Error(w, http.StatusBadRequest, "InvalidArgument")
		case has("if-none-match", "if-match"):
			s3Error(w, http.StatusNotImplemented, "NotImplemented")
		default:
			fakeObject(w, r)
		}
	})
	for _, size := range uploadSizes {
		must(t, store.Put(t.Context(), "x", zeros{}, size))
	}
}

func TestRefusedUploadFails(t *testing.T) {
	testenv.ClearAWS(t)
	store := openFake(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		switch _, _ = io.Copy(io.Discard, r.Body); {
		case r.Method == http.MethodPut && !r.URL.Query().Has("uploadId"):
			s3Error(w, http.StatusBadRequest, "InvalidArgument")
		case r.Method == http.MethodPost && r.URL.Query().Has("uploadId"):
			s3Error(w, http.StatusOK, "InvalidArgument") // S3 has sent the status before it knows
		default:
			fakeObject(w, r)
		}
	})
	for _, size := range uploadSizes {
		wantError(t, store.Put(t.Context(), "x", zeros{}, size), nil, "InvalidArgument")
	}
}

func TestPassingRefusalsOfUploadsAreRetried(t *testing.T) {
	testenv.ClearAWS(t)
	for _, c := range []struct {
		code         string
		status       int
		uploadsBegun int32
	}{
		{"ConditionalRequestConflict", http.StatusConflict, 1},
		{"InternalError", http.StatusOK, 1},
		{"NoSuchUpload", http.StatusNotFound, 2},
	} {
		var begun, ended atomic.Int32
		store := openFake(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("uploads") {
				begun.Add(1)
			} else if r.Method == http.MethodPost && ended.Add(1) == 1 {
				s3Error(w, c.status, c.code)
				return
			}
			fakeObject(w, r)
		})
		if err := store.Put(t.Context(), "x", zeros{}, 17<<20); err != nil || begun.Load() != c.uploadsBegun {
			t.Errorf("%s: began %d uploads, %v", c.code, begun.Load(), err)
		}
	}
}

func TestGetOnlyBucketTellsAMissFromADenial(t *testing.T) {
	testenv.ClearAWS(t)
	type refusal struct {
		status int
		code   string
	}
	var ofAll atomic.Pointer[refusal]
	var mayList atomic.Bool
	handle := func(_ int32, w http.ResponseWriter, r *http.Request) {
		switch all := ofAll.Load(); {
		case all != nil:
			s3Error(w, all.status, all.code)
		case r.URL.Query().Has("list-type") && mayList.Load():
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>landmark</Key></Contents></ListBucketResult>")
		case strings.HasSuffix(r.URL.Path, "/landmark"):
			fakeObject(w, r)
		default:
			s3Error(w, http.StatusForbidden, "AccessDenied")
		}
	}
	bucket := openFake(t, handle)
	want := func(store cache.Store, kind error) {
		t.Helper()
		_, readErr := read(t, store, "absent")
		_, statErr := store.Stat(t.Context(), "absent")
		if !errors.Is(readErr, kind) || !errors.Is(statErr, kind) {
			t.Errorf("with %v: got %v and %v, want %v", ofAll.Load(), readErr, statErr, kind)
		}
	}
	web := testenv.Must(cache.Open(serve(t, handle), cache.Options{Landmark: "landmark"}))
	for _, store := range []cache.Store{bucket, web} {
		refusals := []refusal{{403, "AccessDenied"}, {403, "ExpiredToken"}, {401, "Unauthorized"}, {407, "Proxy"}}
		for _, all := range refusals {
			want(store, cache.ErrNotFound)
			ofAll.Store(&all)
			want(store, cache.ErrDenied)
			ofAll.Store(nil)
		}
	}
	mayList.Store(true) // S3 would then have said that the object is absent
	want(bucket, cache.ErrDenied)
	ofAll.Store(&refusal{400, "ExpiredToken"})
	want(bucket, cache.ErrDenied)
}

// Each page fails once, which is more failures than one operation may have.
func TestListingGoesOnAfterFailedAndEmptyPages(t *testing.T) {
	testenv.ClearAWS(t)
	const page = `<ListBucketResult>%s<IsTruncated>%v</IsTruncated>
<NextContinuationToken>%s</NextContinuationToken></ListBucketResult>`
	keys := strings.Split("abcdefgh", "")
	store := openFake(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		token := r.FormValue("continuation-token")
		next := slices.Index(keys, max(strings.TrimSuffix(token, "+"), r.FormValue("start-after"))) + 1
		switch {
		case n%3 == 0 && next%2 == 0:
			s3Error(w, http.StatusServiceUnavailable, "SlowDown")
		case n%3 == 0: // a status of 200, and no body
		case token == "":
			fmt.Fprintf(w, page, "", true, "+")
		default:
			fmt.Fprintf(w, page, "<Contents><Key>"+keys[next]+"</Key></Contents>", next+1 < len(keys), keys[next])
		}
	})
	if got := keysOf(t, store, ""); !slices.Equal(got, keys) {
		t.Errorf("listed %q", got)
	}
}

func TestWebPageIsNoEmptyListing(t *testing.T) {
	testenv.ClearAWS(t)
	store := openFake(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<html><body>Log in</body></html>")
	})
	var err error
	for _, err = range store.List(t.Context(), "") {
		break
	}
	wantError(t, err, cache.ErrUnreachable, "answers with a web page")
}

func TestRegionIsAskedForOnce(t *testing.T) {
	testenv.ClearAWS(t)
	server := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) { fakeObject(w, r) })
	proxy := testenv.StartProxy(t, server, testenv.Faults{Delay: 20 * time.Millisecond})
	store := open(t, bucketURL+"?endpoint="+proxy.URL)
	var group errgroup.Group
	for range 16 {
		group.Go(func() error { return store.Delete(t.Context(), "x") })
	}
	must(t, group.Wait())
	if requests := proxy.TakeRequests(); len(requests) != 17 {
		t.Errorf("made the requests %q", requests)
	}
}

// serveInRegion returns a bucket that refuses requests for any other region, and does not tell its location.
func serveInRegion(t *testing.T, region string, status int, code string) (location string) {
	testenv.ClearAWS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	return bucketURL + "?endpoint=" + serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("location"):
			s3Error(w, http.StatusForbidden, "AccessDenied")
		case !strings.Contains(r.Header.Get("Authorization"), "/"+region+"/"):
			w.Header().Set("X-Amz-Bucket-Region", region)
			s3Error(w, status, code)
		case r.URL.Query().Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
		default:
			fakeObject(w, r)
		}
	})
}

func TestRegionIsLearntFromARefusal(t *testing.T) {
	location := serveInRegion(t, "far", http.StatusBadRequest, "AuthorizationHeaderMalformed")
	must(t, put(t, open(t, location), "x", ""))
	must(t, put(t, open(t, location+"&region=near"), "x", ""))
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	start := time.Now()
	_, err := read(t, open(t, serve(t, func(n int32, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		} else if time.Since(start) < time.Second {
			t.Error("asked again too soon")
		}
	})), "x")
	must(t, err)
}

// The policy of the manual does not allow GetBucketLocation, and Amazon names no region when it denies that.
func TestRedirectToAnotherRegionIsFollowed(t *testing.T) {
	location := serveInRegion(t, "eu-west-1", http.StatusMovedPermanently, "PermanentRedirect")
	for _, location := range []string{location, location + "&region=us-west-2"} {
		must(t, put(t, open(t, location), "x", "text"))
		must(t, statWith(t, location, cache.Options{}))
		must(t, listError(t, open(t, location), ""))
		_, err := read(t, open(t, location), "x")
		must(t, err)
	}
}

func TestOtherDocumentsAreNoEmptyListing(t *testing.T) {
	testenv.ClearAWS(t)
	for _, document := range []string{
		`<?xml version="1.0"?><Error><Code>InternalError</Code></Error>`,
		"<ListAllMyBucketsResult></ListAllMyBucketsResult>",
		"<ListBucketResult><Name>cut off",
		"{}",
	} {
		store := openFake(t, func(n int32, w http.ResponseWriter, _ *http.Request) {
			if n == 1 {
				fmt.Fprint(w, document)
				return
			}
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>a</Key></Contents></ListBucketResult>")
		})
		if got := keysOf(t, store, ""); len(got) != 1 {
			t.Errorf("after %s: listed %q", document, got)
		}
	}
}

func TestFullBucketIsToldFromADenial(t *testing.T) {
	testenv.ClearAWS(t)
	for code, status := range map[string]int{"QuotaExceeded": 403, "XMinioAdminBucketQuotaExceeded": 400, "Full": 507} {
		store := openFake(t, func(_ int32, w http.ResponseWriter, _ *http.Request) { s3Error(w, status, code) })
		wantError(t, put(t, store, "x", ""), cache.ErrFull, code)
	}
}
