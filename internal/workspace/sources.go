package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/config"
)

// Fetcher returns what gets sources: from the download cache, the mirrors of
// --mirror and then of mirrors.yaml, and last from upstream.
func (w *Workspace) Fetcher() (*fetch.Fetcher, error) { return w.fetcher() }

// baseFetchOptions are those that need no configuration.
func (w *Workspace) baseFetchOptions() fetch.Options {
	o := fetch.Options{
		CacheDir:   w.Home.Downloads,
		Offline:    w.Options.Offline,
		NoChecksum: w.Options.NoChecksum,
		Netrc:      os.Getenv("NETRC"),
		Warn:       w.progress.Warn,
		Meter:      func(name string) fetch.Meter { return w.progress.Start(name, 0) },
	}
	if home, err := os.UserHomeDir(); err == nil && o.Netrc == "" {
		o.Netrc = filepath.Join(home, ".netrc")
	}
	for _, url := range w.Options.Mirrors {
		o.Mirrors = append(o.Mirrors, fetch.Mirror{URL: url})
	}
	return o
}

// FetchOptions returns the settings of Fetcher, for a command that needs one with other settings.
func (w *Workspace) FetchOptions() fetch.Options {
	o := w.baseFetchOptions()
	o.CacheDir = cmp.Or(w.Config.SourceCache, o.CacheDir)
	o.Certificates = w.Config.SSLCerts
	o.InsecureTLS = !w.Config.VerifySSL
	o.IdleTimeout = w.Config.ConnectTimeout
	for _, m := range w.Config.Mirrors {
		// A registry holds binaries only, whatever its entry says.
		isRegistry := strings.HasPrefix(m.Fetch.URL, "oci:") || strings.HasPrefix(m.Fetch.URL, "oci+")
		if m.Source && !isRegistry {
			o.Mirrors = append(o.Mirrors, fetch.Mirror{URL: m.Fetch.URL, S3: s3Options(m.Fetch)})
		}
	}
	return o
}

func s3Options(c config.Connection) cache.S3Options {
	return cache.S3Options{
		Endpoint:        c.Endpoint,
		Profile:         c.Profile,
		AccessKeyID:     c.AccessID,
		SecretAccessKey: c.AccessSecret,
		SessionToken:    c.AccessToken,
	}
}
