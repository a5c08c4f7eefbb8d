package modules

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
)

// A language spells the statements of module files.
type language struct {
	firstLine, comment string
	rcFile, hide       string
	whatis, help       string
	load, prerequisite string
	conflict           string
	set, unset         string
	editList           string // takes the verb, the variable, the value and the separator
	beforeOddList      string // stands before such an edit whose value has a double quote, a backslash or a newline

	quote func(string) string
	join  func(parts []string) string // of quoted texts and references
	refer string                      // to a variable

	output string // stands for what a shell command prints
	ifSet  string // takes the variable and two blocks
}

// ifLmod opens a block of Tcl that only Lmod runs.
const ifLmod = "if {[info exists ::env(LMOD_VERSION_MAJOR)]} {"

var tcl = language{
	firstLine: "#%Module1.0\n", comment: "#",
	rcFile: ".modulerc", hide: "module-hide --soft --hidden-loaded %s",
	whatis: "module-whatis %s", help: "proc ModulesHelp {} { puts stderr %s }",
	// Lmod reads these files too, and there only depends-on keeps what two modules share.
	load:         ifLmod + "\n  depends-on %[1]s\n} else {\n  module load %[1]s\n}",
	prerequisite: "prereq %s", conflict: "conflict %s",
	set: "setenv %s %s", unset: "unsetenv %s", editList: "%[1]s-path --delim %[4]s %[2]s %[3]s",
	// Lmod translates these files to Lua, and would run a part of such a value.
	beforeOddList: ifLmod + " error {Lmod misreads a path in this file; use the Lua modules} }\n",
	quote:         func(text string) string { return quoted(text, `\"$[]{}`, `\%03o`) },
	join:          func(parts []string) string { return "[join [list " + strings.Join(parts, " ") + "] {}]" },
	refer:         "[getenv %s {}]",

	output: "[exec %s]",
	ifSet:  "if {[array names ::env -exact %s] ne {}} {\n%s} else {\n%s}",
}

var lua = language{
	comment: "--",
	rcFile:  ".modulerc.lua", hide: "hide_version(%s)",
	whatis: "whatis(%s)", help: "help(%s)",
	load: "depends_on(%s)", prerequisite: "prereq(%s)", conflict: "conflict(%s)",
	set: "setenv(%s, %s)", unset: "unsetenv(%s)", editList: "%s_path(%s, %s, %s)",
	quote: func(text string) string { return quoted(text, `\"`, `\%03d`) },
	join:  func(parts []string) string { return strings.Join(parts, " .. ") },
	refer: `(os.getenv(%s) or "")`,

	output: `capture(%q):match("%%S*")`,
	ifSet:  "if os.getenv(%s) then\n%selse\n%send",
}

// quoted puts a backslash before each special byte, and writes control bytes by number.
func quoted(text, special, numbered string) string {
	out := []byte{'"'}
	for _, c := range []byte(text) {
		switch {
		case c < ' ':
			out = fmt.Appendf(out, numbered, c)
		case strings.IndexByte(special, c) >= 0:
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return string(out) + `"`
}

// value spells an operation's value, with its references to variables.
func (l language) value(op runenv.Op) string {
	if !op.Expand {
		return l.quote(op.Value)
	}
	marked := os.Expand(op.Value, func(name string) string {
		if name == "$" {
			return name
		}
		return "\x00" + name + "\x00"
	})
	parts := strings.Split(marked, "\x00")
	for i := range parts {
		if i%2 == 1 {
			parts[i] = l.reference(parts[i])
		} else {
			parts[i] = l.quote(parts[i])
		}
	}
	return l.join(parts)
}

// change returns "" for tidying that module programs do by themselves.
func (l language) change(op runenv.Op) string {
	edit := func(verb, separator string) string {
		line := fmt.Sprintf(l.editList, verb, l.quote(op.Name), l.value(op), l.quote(cmp.Or(op.Separator, separator)))
		if strings.ContainsAny(op.Value+op.Separator, "\"\\\n") {
			return l.beforeOddList + line
		}
		return line
	}
	switch op.Kind {
	case runenv.IfSet:
		return l.condition(op)
	case runenv.Set:
		return fmt.Sprintf(l.set, l.quote(op.Name), l.value(op))
	case runenv.Unset:
		return fmt.Sprintf(l.unset, l.quote(op.Name))
	case runenv.PrependPath:
		return edit("prepend", ":")
	case runenv.AppendPath:
		return edit("append", ":")
	case runenv.RemovePath, runenv.RemoveFirstPath, runenv.RemoveLastPath:
		return edit("remove", ":")
	case runenv.AppendFlags:
		return edit("append", " ")
	case runenv.RemoveFlags:
		return edit("remove", " ")
	default:
		return ""
	}
}

func (l language) render(m *Module, s script) string {
	var lines []string
	add := func(format string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, fmt.Sprintf(format, l.quote(text)))
		}
	}
	add(l.whatis, "Name: "+m.Name, "Version: "+m.Version.String(), "Target: "+m.pkg.Node.Arch.Target)
	help := m.pkg.Node.String() + "\n" + m.pkg.Prefix
	if description := m.pkg.Description(); description != "" {
		add(l.whatis, "Description: "+description)
		help = description + "\n\n" + help
	}
	add(l.help, help)
	add(l.conflict, s.conflicts...)
	lines = append(lines, opening(m.place)...)
	for _, dir := range s.modulePaths {
		lines = append(lines, l.change(runenv.Op{Kind: runenv.AppendPath, Name: "MODULEPATH", Value: dir}))
	}
	add(l.load, s.loads...)
	add(l.prerequisite, s.prerequisites...)
	for _, op := range s.changes {
		lines = append(lines, l.change(op))
	}
	if slices.ContainsFunc(s.changes, func(op runenv.Op) bool { return op.Name == "MANPATH" }) {
		// An empty element stands for the system's pages.
		lines = append(lines, l.change(runenv.Op{Kind: runenv.AppendPath, Name: "MANPATH"}))
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n") + "\n"
}

// levelVariable is how a loaded provider tells the others of itself, under the names that Spack's modules use.
func levelVariable(level, part string) string {
	return "LMOD_" + strings.ToUpper(strings.ReplaceAll(level, "-", "_")) + "_" + part
}

// opening returns the Lua by which a provider opens its part of the hierarchy.
func opening(p place) (lines []string) {
	for _, level := range slices.Sorted(maps.Keys(p.provides)) {
		name, version, _ := strings.Cut(p.provides[level], "/")
		lines = append(lines, fmt.Sprintf("family(%s)", lua.quote(strings.ReplaceAll(level, "-", "_"))),
			lua.change(runenv.Op{Kind: runenv.Set, Name: levelVariable(level, "NAME"), Value: name}),
			lua.change(runenv.Op{Kind: runenv.Set, Name: levelVariable(level, "VERSION"), Value: version}))
	}
	for _, path := range p.opens {
		parts := []string{lua.quote(p.top)}
		var conditions []string
		for _, s := range path {
			if s.folder != "" {
				parts = append(parts, lua.quote(s.folder))
			} else if s.level != "" {
				name := fmt.Sprintf("os.getenv(%q)", levelVariable(s.level, "NAME"))
				version := fmt.Sprintf("os.getenv(%q)", levelVariable(s.level, "VERSION"))
				parts = append(parts, name, version)
				conditions = append(conditions, name, version)
			}
		}
		line := fmt.Sprintf(`prepend_path("MODULEPATH", pathJoin(%s))`, strings.Join(parts, ", "))
		if len(conditions) > 0 {
			line = fmt.Sprintf("if %s then\n  %s\nend", strings.Join(conditions, " and "), line)
		}
		lines = append(lines, line)
	}
	return lines
}
