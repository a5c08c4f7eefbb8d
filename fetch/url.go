package fetch

import (
	"strings"

	"rcache/internal/text/redact"
)

// archiveSuffixes are the suffixes that Spack knows, longest match first.
const archiveSuffixes = "tar.gz tar.bz2 tar.xz tar.Z TAR.gz TAR.bz2 TAR.xz TAR.Z " +
	"tar TAR gz bz2 xz Z zip tgz tbz2 tbz txz whl"

// SplitURL splits a URL around its archive suffix, which has no leading dot
// and is empty if there is none. rest is what follows it: a query, a fragment
// or SourceForge's "/download". A suffix that ends the query counts first.
func SplitURL(url string) (stem, suffix, rest string) {
	stem = url
	if strings.Contains(url, "sourceforge.net/") || strings.Contains(url, "sf.net/") {
		stem = strings.TrimSuffix(url, "/download")
	}
	if PathSuffix(stem) == "" {
		stem = withoutQuery(stem)
	}
	rest = url[len(stem):]
	if suffix = PathSuffix(stem); suffix != "" {
		stem = stem[:len(stem)-len(suffix)-1]
	}
	return stem, suffix, rest
}

// PathSuffix returns the archive suffix that name ends in, without its leading dot, or "".
func PathSuffix(name string) string {
	for suffix := range strings.FieldsSeq(archiveSuffixes) {
		if stem, ok := strings.CutSuffix(name, suffix); ok && strings.HasSuffix(stem, ".") {
			return suffix
		}
	}
	return ""
}

// ArchiveSuffix returns the kind of archive that a URL serves, spelled as in
// the URL ("tgz", "tar.xz"), or "" if it cannot be told.
func ArchiveSuffix(url string) string {
	if _, after, ok := strings.Cut(url, "github.com/"); ok {
		switch {
		case strings.Contains(after, "/tarball/"):
			return "tar.gz"
		case strings.Contains(after, "/zipball/"):
			return "zip"
		}
	}
	_, suffix, _ := SplitURL(url)
	return suffix
}

func withoutQuery(url string) string {
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		return url[:i]
	}
	return url
}

// urlPath returns the path of a URL as it is spelled. An address in the style
// of scp ("git@host:a/b") is all path, as it is for Spack.
func urlPath(url string) string {
	url = withoutQuery(url)
	if _, rest, ok := strings.Cut(url, "://"); ok {
		_, folder, _ := strings.Cut(rest, "/")
		return folder
	}
	if scheme, rest, ok := strings.Cut(url, ":"); ok && !strings.ContainsAny(scheme, "@/_") {
		return rest
	}
	return url
}

// Redact hides the parts of a URL that may be secret: the user's name and
// password, and the value of every parameter.
func Redact(url string) string { return redact.URL(url) }

// RedactExceptSelectors is like [Redact], but keeps the few parameters by which
// forges select a file. It suits a URL that describes a source or names its file.
func RedactExceptSelectors(url string) string {
	return redact.URL(url, "a", "api", "download", "f", "file", "file_id", "filename", "filters[]", "force", "format",
		"full_index", "get", "h", "hp", "id", "p", "package", "path", "product", "raw", "ref",
		"response-content-disposition", "rev", "revision", "sf", "sha", "type", "variant", "version")
}
