// Package locked reads the lock files of Go, Cargo, npm and Yarn in a source tree. They name what
// those tools would download, with a digest for each file, so no toolchain is needed to mirror it.
package locked

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/package-url/packageurl-go"
	"golang.org/x/text/encoding/unicode"

	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/verify"
)

// An Ecosystem is a kind of registry, named as in a package URL.
type Ecosystem string

// The ecosystems. Yarn's packages are npm's.
const (
	Go    Ecosystem = "golang"
	Cargo Ecosystem = "cargo"
	NPM   Ecosystem = "npm"
)

// A File is one download that a lock file names.
type File struct {
	Ecosystem     Ecosystem
	Name, Version string
	// Extension is zip or mod for Go, crate for Cargo, and tgz for npm.
	Extension string
	// Digest is in hex, or for Go as go.sum has it.
	Digest string
	// From is a tarball's URL for npm, and the registry's index for Cargo.
	From string
}

// PackageURL names the file's package in a provenance statement or a bill of materials.
func (f File) PackageURL() string {
	folder, name := filepath.Split(f.Name)
	namespace := strings.TrimSuffix(folder, "/")
	return packageurl.NewPackageURL(string(f.Ecosystem), namespace, name, f.Version, nil, "").ToString()
}

func (f File) String() string { return f.Name + "@" + f.Version + "." + f.Extension }

// tools has the programs that read lock files, and the build dependencies that bring them.
var tools = map[string]Ecosystem{
	"go":    Go,
	"cargo": Cargo, "rust": Cargo, "py-maturin": Cargo, "py-setuptools-rust": Cargo,
	"npm": NPM, "yarn": NPM, "node-js": NPM,
}

// startsTool matches code that names one of those programs as a call's first argument.
var startsTool = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:which|Executable)\(\s*["'](?:[^"']*/)?(go|cargo|npm|yarn)["']`)
})

// UsedBy returns the ecosystems whose tools a recipe's build may start. Only those are looked for, as
// many large sources have lock files for parts that no recipe builds, such as an editor's plug-in.
func UsedBy(r *recipe.Recipe, applies func(when *spec.Spec) bool) []Ecosystem {
	var used []Ecosystem
	isDeclared := map[Ecosystem]bool{}
	for _, d := range r.Dependencies {
		if ecosystem, isTool := tools[d.Spec.Name]; isTool && d.Types.Has(spec.Build) {
			isDeclared[ecosystem] = true
			if applies(d.When) {
				used = append(used, ecosystem)
			}
		}
	}
	if len(r.Files) > 0 { // A recipe may take a tool from PATH.
		for _, call := range startsTool().FindAllSubmatch(r.Files[0].Content, -1) {
			if ecosystem := tools[string(call[1])]; !isDeclared[ecosystem] {
				used = append(used, ecosystem)
			}
		}
	}
	slices.Sort(used)
	return slices.Compact(used)
}

// A format is one kind of lock file.
type format struct {
	ecosystem Ecosystem
	// parse also returns the packages that the lock names without a digest.
	parse func(text []byte) (files []File, unpinned []string, err error)
	// vendored is a pattern, beside the lock, for a sign that the source holds those packages itself.
	vendored string
}

var formats = map[string]format{
	"go.sum":              {Go, parseGoSum, "vendor/modules.txt"},
	"go.work.sum":         {Go, parseGoSum, "vendor/modules.txt"},
	"Cargo.lock":          {Cargo, parseCargoLock, "vendor/*/.cargo-checksum.json"},
	"package-lock.json":   {NPM, parsePackageLock, ""},
	"npm-shrinkwrap.json": {NPM, parsePackageLock, ""},
	"yarn.lock":           {NPM, parseYarnLock, ""},
}

// isChecksum reports whether a download can be checked against a text. Any other counts as no digest.
func isChecksum(text string) bool {
	_, err := verify.ParseChecksum(text)
	return err == nil
}

// IsMentionedIn reports whether a text, such as a patch, has the name of a lock file.
func IsMentionedIn(text string) bool {
	for name := range formats {
		if strings.Contains(text, name) {
			return true
		}
	}
	return false
}

// aside are the folders whose lock files belong to other projects, or to what a build does not make.
const aside = "vendor node_modules testdata test tests fixtures example examples doc docs benchmarks fuzz"

// Found is what the lock files of a tree name.
type Found struct {
	Files []File // each once
	// Gaps say, a sentence each, what those files do not cover.
	Gaps []string
}

// Scan adds what the lock files of some ecosystems in a tree name.
func (found *Found) Scan(tree string, ecosystems []Ecosystem) error {
	return filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isAside := strings.HasPrefix(entry.Name(), ".") || slices.Contains(strings.Fields(aside), entry.Name())
		if entry.IsDir() && isAside && path != tree {
			return fs.SkipDir
		}
		format, isLock := formats[entry.Name()]
		if !isLock || !entry.Type().IsRegular() || !slices.Contains(ecosystems, format.ecosystem) {
			return nil
		}
		if err := found.add(path, format); err != nil {
			found.note(fmt.Sprintf("%s: %v", path[len(tree)+1:], err))
		}
		return nil
	})
}

// largestLock is far more than any project has.
const largestLock = 64 << 20

// add takes all that it can of a lock file. The error says what it could not.
func (found *Found) add(path string, format format) error {
	if format.vendored != "" {
		if signs, _ := fs.Glob(os.DirFS(filepath.Dir(path)), format.vendored); len(signs) > 0 {
			return nil
		}
	}
	if info, err := os.Stat(path); err == nil && info.Size() > largestLock {
		return errors.New("it is over 64 MiB")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err = unicode.UTF8BOM.NewDecoder().Bytes(text)
	if err != nil {
		return err
	}
	files, unpinned, err := format.parse(text)
	if err != nil {
		return err
	}
	found.Files = append(found.Files, files...)
	slices.SortFunc(found.Files, func(a, b File) int {
		return strings.Compare(a.String()+a.Digest+a.From, b.String()+b.Digest+b.From)
	})
	found.Files = slices.Compact(found.Files)
	if len(unpinned) > 0 {
		return fmt.Errorf("it has no digest for %d of its packages, such as %s", len(unpinned), slices.Min(unpinned))
	}
	return nil
}

func (found *Found) note(gap string) {
	if !slices.Contains(found.Gaps, gap) {
		found.Gaps = append(found.Gaps, gap)
	}
}
