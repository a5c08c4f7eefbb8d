package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v3"

	"rcache/internal/recipe/builtin"
	"rcache/spec"
)

const (
	recipeFile = "package.py"
	// rootsFile lists the repositories within a git clone.
	rootsFile = "spack-repo-index.yaml"
)

// A Repository is a folder of recipes.
type Repository struct {
	// Dir holds repo.yaml.
	Dir       string
	Namespace string
	// API is the version of the package API that the recipes are written to, such as "v2.2".
	API string

	files    fs.FS
	embedded bool
	legacy   bool   // API v1
	packages string // the folder of the recipes, within Dir

	mu     sync.Mutex
	stamps map[string]stamp // of recipes, as they first were seen
}

// Read describes the repository in a folder, or those that a clone of one lists.
func Read(dir string) ([]*Repository, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a recipe repository: there is no such folder", dir)
	}
	var index struct {
		Index struct{ Paths []string } `yaml:"repo_index"`
	}
	err = readYAML(os.DirFS(dir), dir, rootsFile, &index)
	if errors.Is(err, fs.ErrNotExist) {
		index.Index.Paths = []string{"."}
	} else if err != nil {
		return nil, err
	}
	var repos []*Repository
	for _, root := range index.Index.Paths {
		r := &Repository{Dir: filepath.Join(dir, root)}
		r.files = os.DirFS(r.Dir)
		if err := r.readSettings(); err != nil {
			return nil, err
		}
		repos = append(repos, r)
	}
	return repos, nil
}

func embeddedRepository() *Repository {
	return &Repository{
		Dir: "<rcache>", Namespace: builtinNamespace, files: builtin.FS(), embedded: true, packages: "packages",
	}
}

func readYAML(files fs.FS, dir, name string, into any) error {
	content, err := fs.ReadFile(files, name)
	if err == nil {
		err = yaml.Unmarshal(content, into)
	}
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok { // Its own text names Go types.
		line, _, _ := strings.Cut(wrong.Errors[0], ":")
		err = fmt.Errorf("%s: wrong kind of value, or a repeated key", line)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
	}
	return nil
}

func (r *Repository) readSettings() error {
	var settings struct {
		Repo struct{ Namespace, API, Subdirectory string }
	}
	settings.Repo.API, settings.Repo.Subdirectory = "v1.0", "packages"
	err := readYAML(r.files, r.Dir, "repo.yaml", &settings)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a recipe repository: it has no repo.yaml", r.Dir)
	} else if err != nil {
		return err
	}
	r.Namespace, r.API, r.packages = settings.Repo.Namespace, settings.Repo.API, path.Clean(settings.Repo.Subdirectory)
	if err := r.check(); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(r.Dir, "repo.yaml"), err)
	}
	return nil
}

func (r *Repository) check() error {
	const marker = "/spack_repo/"
	switch major, _, _ := strings.Cut(r.API, "."); major {
	case "v1":
		r.legacy = true
	case "v2":
		if at := strings.LastIndex(r.Dir, marker); at >= 0 {
			implied := strings.ReplaceAll(r.Dir[at+len(marker):], "/", ".")
			if r.Namespace != "" && r.Namespace != implied {
				return fmt.Errorf("the namespace is %s, but the path below spack_repo makes it %s",
					r.Namespace, implied)
			}
			r.Namespace = implied
		}
	default:
		return fmt.Errorf("api is %q, but rcache reads only v1.x and v2.x", r.API)
	}
	if r.Namespace == "" {
		return errors.New(`it needs "repo:" with a "namespace:" under it`)
	}
	foreign := func(c rune) bool {
		return !unicode.In(c, unicode.Letter, unicode.Digit) && !strings.ContainsRune("_-.", c)
	}
	if strings.ContainsFunc(r.Namespace, foreign) {
		return fmt.Errorf(`the namespace %q may hold only letters, digits, "_", "-" and "."`, r.Namespace)
	}
	if info, err := fs.Stat(r.files, r.packages); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %q beside it", r.packages)
	}
	return nil
}

func (r *Repository) dialect() spec.Dialect {
	if r.legacy {
		return spec.Legacy
	}
	return spec.Current
}

// folderOf returns the folder of a package. In API v2 it is a Python identifier.
func (r *Repository) folderOf(name string) string {
	if r.legacy {
		return name
	}
	folder := strings.ReplaceAll(name, "-", "_")
	if name[0] <= '9' || isKeyword(folder) {
		return "_" + folder
	}
	return folder
}

func isKeyword(word string) bool {
	switch word {
	case "and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del", "elif", "else", "except",
		"finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "nonlocal", "not", "or", "pass",
		"raise", "return", "try", "while", "with", "yield":
		return true
	}
	return false
}

// nameOf returns the package that a folder is for, or "" if it cannot be for one.
func (r *Repository) nameOf(folder string) string {
	name := folder
	if !r.legacy {
		name = strings.ReplaceAll(strings.TrimPrefix(folder, "_"), "_", "-")
	}
	if !r.isName(name) || r.folderOf(name) != folder {
		return ""
	}
	return name
}

func (r *Repository) isName(name string) bool {
	for _, c := range []byte(name) {
		legacyOnly := c == '_' || c >= 'A' && c <= 'Z'
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && (!legacyOnly || !r.legacy) {
			return false
		}
	}
	return name != "" && name[0] != '-' && (r.legacy || !strings.Contains(name, "--"))
}

func (r *Repository) recipePath(name string) string {
	return path.Join(r.packages, r.folderOf(name), recipeFile)
}
