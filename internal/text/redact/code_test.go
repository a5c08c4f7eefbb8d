package redact

import "testing"

func TestCode(t *testing.T) {
	for text, want := range map[string]string{
		`url = "https://ann:p%2Fw@example.org/{0}.tgz"`: `url = "https://xxxxx@example.org/{0}.tgz"`,
		`git: https://ghp_01234567890123456789@h/a.git`: `git: https://xxxxx@h/a.git`,
		`'http://h/get?pw=a1&f=a.zip'`:                  `'http://h/get?pw=xxxxx&f=a.zip'`,
		`"http://h/a?token=abc.defghijk.tar.gz"`:        `"http://h/a?token=xxxxx.tar.gz"`,
	} {
		if got := string(Code([]byte(text))); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
	for _, text := range []string{
		`"https://%s:%s@example.org/a?token={0}" % login`,
		`"http://anonymous:anonymous@example.org/a.tgz"`,
		`"ssh://git@example.org:22/a.git" "https://ann@example.org/a.patch?full_index=1"`,
		`"http://example.org:8080/zlib@1.3"`,
	} {
		if got := string(Code([]byte(text))); got != text {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
