package wrapper

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fortranSources are what one call of a Fortran compiler reads. A line of Fortran ends at column 72
// or 132, so one that names a padded path is too long where an ordinary path would have fitted.
type fortranSources struct {
	args    []string
	root    string
	folders []string // of -I
	columns int      // of a line in fixed form; 0 if there is no limit

	sources   []fortranSource
	macros    []string // those that stand for a path under the root
	namesRoot bool     // a statement does, itself or through a macro
}

// A fortranSource is a file of the command line.
type fortranSource struct {
	position            int // among the arguments
	fixed, preprocessed bool
	files               []fortranFile // itself, and then all that it includes
}

type fortranFile struct {
	name string // by which it is included
	path string
	text string
}

// readFortran takes a file that it cannot read for empty, and leaves the complaint to the compiler.
func readFortran(args []string, root string) *fortranSources {
	f := &fortranSources{args: args, root: root, columns: 72}
	for i, arg := range args {
		f.noteOption(arg, args[i+1:])
	}
	for i, arg := range args {
		source, isSource := f.sourceNamed(arg)
		if !isSource || i > 0 && takesValue(args[i-1]) {
			continue
		}
		source.position = i
		f.read(&source, filepath.Base(arg), arg)
		f.sources = append(f.sources, source)
	}
	return f
}

func (f *fortranSources) noteOption(arg string, rest []string) {
	if (arg == "-D" || arg == "-I") && len(rest) > 0 {
		arg += rest[0]
	}
	if folder, ok := strings.CutPrefix(arg, "-I"); ok {
		f.folders = append(f.folders, folder)
	}
	if definition, ok := strings.CutPrefix(arg, "-D"); ok {
		f.noteMacro(definition)
	}
	if length, ok := strings.CutPrefix(arg, "-ffixed-line-length-"); ok {
		f.columns, _ = strconv.Atoi(length) // "none" gives 0
	}
}

// noteMacro takes a macro's name followed by its value.
func (f *fortranSources) noteMacro(definition string) {
	end := strings.IndexAny(definition, "=( \t")
	if end > 0 && f.standsForRoot(definition[end:]) {
		f.macros = append(f.macros, definition[:end])
	}
}

func (f *fortranSources) standsForRoot(text string) bool {
	holds := func(part string) bool { return strings.Contains(text, part) }
	return holds(f.root) || slices.ContainsFunc(f.macros, holds)
}

// sourceNamed goes by the suffix and the options, as gfortran does.
func (f *fortranSources) sourceNamed(path string) (source fortranSource, isSource bool) {
	suffix := filepath.Ext(path)
	lower := strings.ToLower(suffix)
	source.fixed = slices.Contains([]string{".f", ".for", ".ftn", ".fpp"}, lower)
	isSource = source.fixed || slices.Contains([]string{".f90", ".f95", ".f03", ".f08"}, lower)
	source.preprocessed = suffix != lower || lower == ".fpp" || slices.Contains(f.args, "-cpp")
	for _, arg := range f.args {
		if arg == "-ffixed-form" || arg == "-ffree-form" {
			source.fixed = arg == "-ffixed-form"
		}
	}
	return source, isSource && !strings.HasPrefix(path, "-")
}

func (f *fortranSources) read(source *fortranSource, name, path string) {
	seen := slices.ContainsFunc(source.files, func(file fortranFile) bool { return file.name == name })
	if seen || !isRegular(path) {
		return
	}
	content, _ := os.ReadFile(path)
	text := string(content)
	source.files = append(source.files, fortranFile{name: name, path: path, text: text})
	for line := range strings.Lines(text) {
		directive, isDirective := strings.CutPrefix(line, "#")
		statement := strings.TrimSpace(directive)
		if definition, ok := strings.CutPrefix(statement, "define"); ok && isDirective {
			f.noteMacro(strings.TrimSpace(definition))
		}
		if included := includedName(statement); included != "" {
			f.read(source, included, f.locate(included, path, source.files[0].path))
		}
		if !isDirective && !source.isComment(line) && f.standsForRoot(line) {
			f.namesRoot = true
		}
	}
}

// isComment is false for the directives of OpenMP, which look like comments.
func (s *fortranSource) isComment(line string) bool {
	if !s.fixed || !strings.ContainsAny(line[:1], "cC*") {
		line = strings.TrimLeft(line, " \t")
		return strings.HasPrefix(line, "!") && !strings.HasPrefix(line, "!$")
	}
	return !strings.HasPrefix(line[1:], "$")
}

// includedName returns the file of Fortran's include line or of the preprocessor's, or "".
func includedName(statement string) string {
	const keyword = "include"
	if len(statement) <= len(keyword) || !strings.EqualFold(statement[:len(keyword)], keyword) {
		return ""
	}
	quoted := strings.TrimSpace(statement[len(keyword):])
	if quoted == "" || !strings.ContainsAny(quoted[:1], `'"<`) {
		return ""
	}
	end := strings.IndexAny(quoted[1:], `'">`)
	return quoted[1 : 1+max(end, 0)]
}

func (f *fortranSources) locate(name, includer, source string) string {
	if filepath.IsAbs(name) {
		return name
	}
	for _, folder := range slices.Concat([]string{filepath.Dir(includer), filepath.Dir(source)}, f.folders) {
		if path := filepath.Join(folder, name); isRegular(path) {
			return path
		}
	}
	return ""
}

// withLongLines returns arguments with which gfortran reads the lines that name the root to their end,
// and all others as before.
func (f *fortranSources) withLongLines() ([]string, error) {
	args := slices.Clone(f.args)
	var folders []string
	for _, source := range f.sources {
		if !source.fixed || f.columns == 0 || source.files == nil {
			continue
		}
		copied, err := f.copyAsCards(&source)
		if err != nil {
			return nil, err
		}
		folders = append(folders, "-I"+filepath.Dir(copied), "-I"+filepath.Dir(args[source.position]))
		args[source.position] = copied
	}
	return slices.Concat(folders, args, []string{"-ffree-line-length-none", "-ffixed-line-length-none"}), nil
}

// copyAsCards writes a source and what it includes to a temporary folder, and returns the source's
// copy. In fixed form the limit has a meaning: sequence numbers stand beyond it, and a string that is
// continued has blanks up to it. The copies keep that meaning without the limit. They stay until the
// stage goes, as a list of dependencies for make may name them.
func (f *fortranSources) copyAsCards(source *fortranSource) (string, error) {
	folder, err := os.MkdirTemp("", "fixed-form-")
	if err != nil {
		return "", err
	}
	for _, file := range source.files {
		if !filepath.IsLocal(file.name) {
			continue
		}
		var text strings.Builder
		text.WriteString("# 1 " + strconv.Quote(file.path) + "\n") // for messages and debuggers
		continuesDirective := false
		for line := range strings.Lines(file.text) {
			line = strings.TrimRight(line, "\r\n")
			isDirective := continuesDirective || strings.HasPrefix(line, "#")
			continuesDirective = isDirective && strings.HasSuffix(line, `\`)
			if !isDirective {
				line = f.asCard(source, line)
			}
			text.WriteString(line + "\n")
		}
		path := filepath.Join(folder, file.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, []byte(text.String()), 0o666); err != nil {
			return "", err
		}
	}
	return filepath.Join(folder, source.files[0].name), nil
}

// asCard gives a line the width of the fixed form, unless it names the root.
func (f *fortranSources) asCard(source *fortranSource, line string) string {
	if line == "" || source.isComment(line) || f.standsForRoot(line) {
		return line
	}
	width := f.columns
	// A tab in the label field leads to column 7, or to column 6 if a digit marks a continuation.
	if tab := strings.IndexByte(line[:min(len(line), 6)], '\t'); tab >= 0 {
		width -= 5 - tab
		if strings.IndexAny(line[tab+1:], "123456789") == 0 {
			width++
		}
	}
	width = max(width, 0) // the compiler will refuse so short a limit
	if len(line) <= width {
		return line + strings.Repeat(" ", width-len(line))
	}
	// The preprocessor comes before the limit, so it may yet shorten a line or end a comment there.
	const sequenceField = 8
	isNumbered := len(line) <= width+sequenceField && !strings.ContainsAny(line[width:], "*/(),'\"")
	if source.preprocessed && !isNumbered {
		return line
	}
	return line[:width]
}
