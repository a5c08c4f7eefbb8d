package config

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"rcache/spec/target"
)

// variable returns what $name stands for: one of Spack's names in any case, or else an environment variable.
func (r *reader) variable(name string) (string, bool) {
	switch strings.ToLower(name) {
	case "spack":
		return os.Getenv("SPACK_ROOT"), os.Getenv("SPACK_ROOT") != ""
	case "env":
		return r.absolute(r.options.Environment), r.options.Environment != ""
	case "tempdir":
		return os.TempDir(), true
	case "user":
		return userName(), true
	case "user_cache_path":
		return expandHome(cmp.Or(os.Getenv("SPACK_USER_CACHE_PATH"), "~/.spack")), true
	case "date":
		return time.Now().Format(time.DateOnly), true
	case "arch", "architecture":
		return r.arch().String(), true
	case "platform":
		return r.arch().Platform, true
	case "os", "operating_system":
		return r.arch().OS, true
	case "target":
		return r.arch().Target, true
	case "target_family":
		t, _ := target.Lookup(r.arch().Target)
		return t.Family().Name, true
	}
	return os.LookupEnv(name)
}

func userName() string {
	if name := cmp.Or(os.Getenv("LOGNAME"), os.Getenv("USER")); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "nobody"
}

func expandHome(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	home := os.Getenv("HOME")
	if name != "" {
		u, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = u.HomeDir
	}
	return home + path[len(first):]
}

// expand replaces variables and a leading "~". A variable with no value stays, and makes it return false.
func (r *reader) expand(text string) (string, bool) {
	complete := true
	text = os.Expand(text, func(name string) string {
		value, ok := r.variable(name)
		if !ok {
			complete = false
			value = "$" + name
		}
		return value
	})
	return expandHome(text), complete
}

func (r *reader) absolute(path string) string {
	path, err := filepath.Abs(path)
	r.check(err)
	return path
}

// location reads a URL or a path. A relative path starts at the file that holds it.
func (r *reader) location(v *value) string {
	text, _ := r.expand(r.text(v))
	switch {
	case text == "" || strings.Contains(text, "://"):
		return text
	case filepath.IsAbs(text):
		return filepath.Clean(text)
	}
	return filepath.Join(filepath.Dir(v.pos.File), text)
}

func (r *reader) path(v *value) string { return strings.TrimPrefix(r.location(v), "file://") }

// optionalPath gives "" for a path with a variable that has no value here, such as $spack without Spack.
func (r *reader) optionalPath(v *value) string {
	if _, complete := r.expand(r.text(v)); !complete {
		return ""
	}
	return r.path(v)
}
