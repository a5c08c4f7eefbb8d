package downloads

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"rcache/fetch"
	"rcache/fetch/unpack"
	"rcache/verify"
)

// largestRequest bounds a body, which is held in memory. A download has a small one, or none.
const largestRequest = 16 << 20

// describe returns as much of an answer as the request tells, and the request's body.
func describe(r *http.Request) (answer Answer, body []byte, err error) {
	body, err = io.ReadAll(io.LimitReader(r.Body, largestRequest+1))
	if err != nil {
		return Answer{}, nil, err
	}
	if len(body) > largestRequest {
		return Answer{}, nil, errors.New("a request may have 16 MiB")
	}
	answer = Answer{URL: fetch.RedactExceptSelectors(r.URL.String()), Method: r.Method}
	if r.Method == http.MethodHead { // the answer to a GET serves for both
		answer.Method = http.MethodGet
	}
	if accept := r.Header.Get("Accept"); accept != "*/*" {
		answer.Accept = accept
	}
	asked := string(body)
	if strings.HasSuffix(r.URL.Path, "/git-upload-pack") {
		asked = gitWishes(body)
	}
	identity := []string{answer.Method, r.URL.String(), r.Header.Get("Git-Protocol"), asked}
	answer.Request = verify.Sum([]byte(strings.Join(identity, "\n"))).Hex()
	return answer, body, nil
}

// gitWishes returns what a git client asks for, without what tells its release. The site may have another.
func gitWishes(body []byte) string {
	plain, err := unpack.Decompress(bytes.NewReader(body))
	if err != nil {
		return string(body)
	}
	defer plain.Close()
	rest, _ := io.ReadAll(io.LimitReader(plain, largestRequest)) // the server refuses one that is damaged
	var wishes []string
	// Each line starts with its length, in four hex digits that count too.
	const digits = 4
	for len(rest) >= digits {
		length, _ := strconv.ParseUint(string(rest[:digits]), 16, 16)
		end := min(max(int(length), digits), len(rest))
		words := strings.Fields(string(rest[digits:end]))
		rest = rest[end:]
		words = slices.DeleteFunc(words, func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return slices.Contains([]string{"agent", "session-id", "object-format", "unborn"}, name)
		})
		if len(words) > 0 {
			wishes = append(wishes, strings.Join(words, " "))
		}
	}
	slices.Sort(wishes)
	return strings.Join(slices.Compact(wishes), "\n")
}
