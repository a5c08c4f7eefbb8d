package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/verify"
)

// anyPackage stands in a stamp for the hash, in a file that serves a whole folder.
const anyPackage = "all"

// A moduleFile is what rcache puts in one file.
type moduleFile struct {
	hash      string // of its package, or anyPackage
	isDefault bool   // rcache has made the default link beside it lead here
	body      string
}

// A foundFile is a file that bears the stamp of this module set and tree, or a draft of one.
type foundFile struct {
	moduleFile
	seal   string // "" in a file of the first release
	edited bool   // someone has changed it, or copied it to this name
}

// isModule reports whether the file is that of one package.
func (f foundFile) isModule() bool { return f.hash != "" && f.hash != anyPackage }

// stamp starts each file, and is followed by its package's hash. It tells our files from a site's own.
func (g *Generator) stamp() string {
	l := g.language()
	tree, _ := filepath.EvalSymlinks(g.Layout.Root)
	if strings.HasPrefix(g.Root, g.Layout.Root+"/") { // Then the modules move with the tree.
		tree, _ = filepath.Rel(g.Root, g.Layout.Root)
	}
	return fmt.Sprintf("%s%s Written by rcache module refresh for the set %q of the tree %q: ",
		l.firstLine, l.comment, g.Set.Name, tree)
}

const (
	sealStart   = " Seal: "
	defaultMark = " default"
)

// seal is the line after the stamp. Its digest covers the file's name and body, and so shows an edit or a copy.
func (g *Generator) seal(path string, file moduleFile) string {
	name := strings.TrimPrefix(path, g.Root)
	digest := verify.Sum([]byte(name + "\n" + file.hash + "\n" + file.body))
	line := g.language().comment + sealStart + digest.Hex()[:16]
	if file.isDefault {
		line += defaultMark
	}
	return line
}

func (g *Generator) text(stamp, path string, file moduleFile) string {
	return stamp + file.hash + "\n" + g.seal(path, file) + "\n" + file.body
}

// parse takes a file's text after the stamp.
func (g *Generator) parse(path, text string) foundFile {
	var file foundFile
	file.hash, file.body, _ = strings.Cut(text, "\n")
	if !strings.HasPrefix(file.body, g.language().comment+sealStart) {
		file.edited = !hasOnlyUnsealedLines(file.body)
		return file
	}
	file.seal, file.body, _ = strings.Cut(file.body, "\n")
	file.isDefault = strings.HasSuffix(file.seal, defaultMark)
	file.edited = file.seal != g.seal(path, file.moduleFile)
	return file
}

// unsealedLine matches each line that the first release, which wrote no seal, can have put in a body.
var unsealedLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join([]string{
		`(module-whatis|conflict|prereq|unsetenv|module-hide --soft --hidden-loaded|  depends-on|  module load) ".*"`,
		`(setenv|(prepend|append|remove)-path --delim ".*") ".*" (".*"|\[join .*\])`,
		`proc ModulesHelp \{\} \{ puts stderr ".*" \}`,
		`if \{\[info exists ::env\(LMOD_VERSION_MAJOR\)\]\} \{( error .*)?|\} else \{|\}`,
		`(whatis|help|depends_on|prereq|conflict|unsetenv|hide_version|family)\(".*"\)`,
		`setenv\(".*", .*"\)|(prepend|append|remove)_path\(".*", .*, ".*"\)`,
		`(  )?prepend_path\("MODULEPATH", pathJoin\(.*\)\)|if os\.getenv\(.*\) then|end`,
	}, "|") + ")\n$")
})

func hasOnlyUnsealedLines(body string) bool {
	for line := range strings.Lines(body) {
		if !unsealedLine().MatchString(line) {
			return false
		}
	}
	return true
}

// findEarlier reads the files of earlier refreshes, and refuses to plan over any other.
// It returns, by folder, why something in that folder may not be read; that is a colleague's, as a rule.
func (u *Update) findEarlier() (unreadable map[string]error, err error) {
	unreadable = map[string]error{}
	var paths []string
	err = filepath.WalkDir(u.g.Root+"/", func(path string, item fs.DirEntry, err error) error {
		_, isPlanned := u.files[path]
		switch {
		case errors.Is(err, fs.ErrPermission):
			unreadable[filepath.Clean(path)] = err
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case err == nil && !item.IsDir() && !isPlanned:
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for path := range u.files { // The walk misses those behind a link to a folder.
		paths = append(paths, path)
	}
	stamp := u.g.stamp()
	files, errs := parallel.Attempt(filesAtOnce, paths, func(path string) (*foundFile, error) {
		return u.g.read(stamp, path)
	})
	u.found = map[string]foundFile{}
	for i, path := range paths {
		_, isPlanned := u.files[path]
		err := errs[i]
		switch {
		case files[i] != nil:
			u.found[path] = *files[i]
		case err == nil, errors.Is(err, errForeign) && !isPlanned:
		case errors.Is(err, errForeign):
			const advice = "move it away, or choose another folder under roots in modules.yaml"
			return nil, fmt.Errorf("%s %w; %s", path, err, advice)
		case errors.Is(err, fs.ErrPermission) && !isPlanned:
			unreadable[filepath.Dir(path)] = err
		default:
			return nil, err
		}
	}
	return unreadable, nil
}

var errForeign = errors.New("was not written by rcache for this module set and tree")

// read returns no file and no error if there is none at path.
func (g *Generator) read(stamp, path string) (*foundFile, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	const largestModule = 16 << 20
	var content []byte
	if info.Mode().IsRegular() && info.Size() < largestModule {
		content, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, stamped := strings.CutPrefix(string(content), stamp)
	if disk.IsDraft(info.Name()) {
		// A fresh draft with no stamp may be that of a refresh for another tree, which is still at work.
		if stamped || len(content) == 0 && time.Since(info.ModTime()) > time.Hour {
			return &foundFile{}, nil
		}
	}
	if !stamped {
		return nil, errForeign
	}
	file := g.parse(path, text)
	return &file, nil
}
