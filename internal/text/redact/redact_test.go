package redact

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"get https://ann:pw@example.org/a.tgz: 404":       "get https://xxxxx@example.org/a.tgz: 404",
		"'curl' 'http://example.org/a?token=abc' failed":  "'curl' 'http://example.org/a?token=xxxxx' failed",
		"(ftp://a:b@one/x) and\n\"git://c:d@two/y\".":     "(ftp://xxxxx@one/x) and\n\"git://xxxxx@two/y\".",
		"oci://127.0.0.1:5000/site: zlib@1.3 cflags=-O2":  "oci://127.0.0.1:5000/site: zlib@1.3 cflags=-O2",
		"file:///srv/zlib@1.3 and s3://bucket/zlib@1.3/x": "file:///srv/zlib@1.3 and s3://bucket/zlib@1.3/x",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
