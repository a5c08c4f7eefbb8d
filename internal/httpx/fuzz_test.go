package httpx

import (
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"
)

func FuzzOnlyARefusalGetsTheShortPauseThatItAsksFor(f *testing.F) {
	f.Add(http.StatusTooManyRequests, "1")
	f.Add(http.StatusServiceUnavailable, "030")
	f.Add(http.StatusServiceUnavailable, "31")
	f.Add(http.StatusServiceUnavailable, "-1")
	f.Add(http.StatusTooManyRequests, "18446744073709551617") // which is 1 if it overflows
	f.Add(http.StatusTooManyRequests, "Fri, 31 Dec 1999 23:59:59 GMT")
	f.Add(http.StatusOK, "5")
	longest := big.NewInt(int64(longestRetryAfter / time.Second))
	f.Fuzz(func(t *testing.T, status int, header string) {
		isRefusal := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
		seconds, isNumber := new(big.Int).SetString(header, 10)
		hasSign := strings.ContainsAny(header, "+-")
		var want time.Duration
		if isRefusal && isNumber && !hasSign && seconds.Cmp(longest) <= 0 {
			want = time.Duration(seconds.Int64()) * time.Second
		}
		resp := &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {header}}}
		if got := retryAfter(resp); got != want {
			t.Errorf("it pauses for %v; want %v", got, want)
		}
	})
}
