package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/config"
	"rcache/internal/progress"
)

// Progress returns the one reporter that draws on Messages. The command that starts tasks closes it.
func (w *Workspace) Progress() *progress.Reporter {
	reporter, _ := once(w, func() (*progress.Reporter, error) { return progress.New(w.Messages), nil })
	return reporter
}

// Fetcher returns what gets sources: from the download cache, the mirrors of
// --mirror and then of mirrors.yaml, and last from upstream.
func (w *Workspace) Fetcher() (*fetch.Fetcher, error) {
	return once(w, func() (*fetch.Fetcher, error) { return fetch.New(w.fetchOptions()) })
}

// baseFetchOptions are those that need no configuration.
func (w *Workspace) baseFetchOptions() fetch.Options {
	o := fetch.Options{
		CacheDir:   w.Home.Downloads,
		Offline:    w.Options.Offline,
		NoChecksum: w.Options.NoChecksum,
		Netrc:      os.Getenv("NETRC"),
		Warn:       w.Progress().Warn,
		Meter:      func(name string) fetch.Meter { return w.Progress().Start(name, 0) },
	}
	if home, err := os.UserHomeDir(); err == nil && o.Netrc == "" {
		o.Netrc = filepath.Join(home, ".netrc")
	}
	for _, url := range w.Options.Mirrors {
		o.Mirrors = append(o.Mirrors, fetch.Mirror{URL: url})
	}
	return o
}

func (w *Workspace) fetchOptions() fetch.Options {
	o := w.baseFetchOptions()
	o.CacheDir = cmp.Or(w.Config.SourceCache, o.CacheDir)
	o.Certificates, o.InsecureTLS, o.IdleTimeout = w.Config.SSLCerts, !w.Config.VerifySSL, w.Config.ConnectTimeout
	for _, m := range w.Config.Mirrors {
		// A registry holds binaries only, whatever its entry says.
		if m.Source && !strings.HasPrefix(m.Fetch.URL, "oci:") && !strings.HasPrefix(m.Fetch.URL, "oci+") {
			o.Mirrors = append(o.Mirrors, fetch.Mirror{URL: m.Fetch.URL, S3: s3Options(m.Fetch)})
		}
	}
	return o
}

func s3Options(c config.Connection) cache.S3Options {
	return cache.S3Options{
		Endpoint: c.Endpoint, Profile: c.Profile,
		AccessKeyID: c.AccessID, SecretAccessKey: c.AccessSecret, SessionToken: c.AccessToken,
	}
}
