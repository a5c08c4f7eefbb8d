package urlversion

import "testing"

func TestVersionIsFoundAndReplaced(t *testing.T) {
	for _, c := range []struct{ url, version, want string }{
		{"https://x.test/tool-1.2.3.tar.gz", "1.2.3", "https://x.test/tool-9.9.tar.gz"},
		{"https://x.test/1.2.3/tool-1.2.3.tgz", "1.2.3", "https://x.test/9.9/tool-9.9.tgz"},
		{"https://x.test/v1.2/tool-1.2.3.zip", "1.2.3", "https://x.test/v1.2/tool-9.9.zip"},
		{"https://x.test/tool5-1.8.0a-src.tar.bz2", "1.8.0a", "https://x.test/tool5-9.9-src.tar.bz2"},
		{"https://x.test/tool_1_60_0.tar.gz", "1_60_0", "https://x.test/tool_9.9.tar.gz"},
		{"https://x.test/tool-2.0-Linux-x86_64.tar.gz", "2.0", "https://x.test/tool-9.9-Linux-x86_64.tar.gz"},
		{"https://x.test/tool-2.0-with-deps.tar.gz", "2.0", "https://x.test/tool-9.9-with-deps.tar.gz"},
		{"https://x.test/tool-3.1-py3-none-any.whl", "3.1", "https://x.test/tool-9.9-py3-none-any.whl"},
		{"https://x.test/get/archive.tar.gz?ref=v4.1", "4.1", "https://x.test/get/archive.tar.gz?ref=v9.9"},
		{"https://x.test/pub/5.5/tool.tar.gz", "5.5", "https://x.test/pub/9.9/tool.tar.gz"},
		{
			"https://sourceforge.net/p/t/tool-0.4.tar.gz/download", "0.4",
			"https://sourceforge.net/p/t/tool-9.9.tar.gz/download",
		},
		// The server stays, whatever digits it has.
		{"http://127.0.0.1:8081/1/tool-1.tar.gz", "1", "http://127.0.0.1:8081/9.9/tool-9.9.tar.gz"},
		{"s3://ada3:pw3@ftp3.x.test/tool-3.tar.gz", "3", "s3://ada3:pw3@ftp3.x.test/tool-9.9.tar.gz"},
		{"http://x.test:8080/tool.tar.gz", "", "http://x.test:8080/tool.tar.gz"},
		{"https://www2.x.test/tool.tar.gz", "", "https://www2.x.test/tool.tar.gz"},
		{"file:///src/1/tool-1.tar.gz", "1", "file:///src/9.9/tool-9.9.tar.gz"},
		// With no name in sight, the same digits elsewhere are left alone.
		{"https://x.test/7/7.tar.gz", "7", "https://x.test/7/9.9.tar.gz"},
		{"https://x.test/tool/latest.tar.gz", "", "https://x.test/tool/latest.tar.gz"},
	} {
		got := Parse(c.url)
		if got.Version != c.version || got.With("9.9") != c.want {
			t.Errorf("%s: got %q and %s, want %q and %s", c.url, got.Version, got.With("9.9"), c.version, c.want)
		}
	}
}
