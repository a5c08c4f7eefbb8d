package info

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// lineWidth is where prose and long lists wrap.
const lineWidth = 100

// Text describes a recipe for a person.
func Text(r *recipe.Recipe) []byte {
	s := Summarize(r)
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s (%s)\n", r.Name, r.Files[0].Path)
	for _, line := range wrap(redact.Text(r.Description)) {
		fmt.Fprintf(&out, "  %s\n", line)
	}
	section(&out, "", facts(r))
	section(&out, "Versions", versionRows(r, s))
	section(&out, "Variants", variantRows(s))
	section(&out, "Dependencies", rows(s.Dependencies, func(d Dependency) row {
		return row{d.Spec, strings.Join(d.Types, ","), when(d.When)}
	}))
	section(&out, "Provides", rows(s.Provides, func(p Rule) row {
		return row{p.Spec, when(strings.TrimPrefix(p.When, r.Name))}
	}))
	section(&out, "Conflicts", rows(r.Conflicts, func(c recipe.Conflict) row {
		return row{spelling(c.Spec), when(spelling(c.When))}
	}))
	section(&out, "Patches", rows(r.Patches, patchRow))
	section(&out, "Resources", rows(s.Resources, func(res Resource) row {
		return row{res.Name, res.place(), when(res.When)}
	}))
	return out.Bytes()
}

type row []string

func rows[T any](items []T, convert func(T) row) []row {
	list := make([]row, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

func section(out *bytes.Buffer, title string, rows []row) {
	if len(rows) == 0 {
		return
	}
	out.WriteByte('\n')
	indent := ""
	if title != "" {
		fmt.Fprintf(out, "%s:\n", title)
		indent = "  "
	}
	var table bytes.Buffer
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		fmt.Fprintln(columns, indent+strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // A buffer takes every write.
	for line := range bytes.Lines(table.Bytes()) {
		out.Write(bytes.TrimRight(line, " \n"))
		out.WriteByte('\n')
	}
}

func wrap(prose string) (lines []string) {
	for word := range strings.FieldsSeq(prose) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < lineWidth-20 {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func when(condition string) string {
	if condition = strings.TrimSpace(condition); condition == "" {
		return ""
	}
	return "when " + condition
}

func facts(r *recipe.Recipe) []row {
	licenses := make([]string, len(r.Licenses))
	for i, l := range r.Licenses {
		licenses[i] = strings.TrimSpace(l.SPDX + " " + when(spelling(l.When)))
	}
	return slices.DeleteFunc([]row{
		{"Homepage:", fetch.RedactExceptSelectors(r.Homepage)},
		{"License:", strings.Join(licenses, "; ")},
		{"Maintainers:", strings.Join(r.Maintainers, ", ")},
		{"Tags:", strings.Join(r.Tags, ", ")},
	}, func(cells row) bool { return cells[1] == "" })
}

func (o Origin) place() string {
	switch {
	case o.Download != nil:
		return o.URL
	case o.Git != "":
		return o.Git + " at " + cmp.Or(o.Commit, o.Tag, o.Branch, "HEAD")
	}
	return o.Error
}

// versionRows start with the version that is chosen by default.
func versionRows(r *recipe.Recipe, s *Summary) []row {
	list := rows(r.VersionsByPreference(), func(declared recipe.Version) row {
		name := declared.Version.String()
		v := s.Versions[slices.IndexFunc(s.Versions, func(v Version) bool { return v.Version == name })]
		if v.Deprecated {
			v.Version += " (deprecated)"
		}
		return row{v.Version, v.place()}
	})
	if len(list) > 1 {
		list[0][0] += " (default)"
	}
	return list
}

func variantRows(s *Summary) (list []row) {
	for _, v := range s.Variants {
		setting := v.Name + "=" + v.Default.Text
		if v.definition.Kind == spec.Bool {
			setting = spec.BoolVariant(v.Name, v.definition.Default[0] == "true").String()
		}
		details := strings.Join(strings.Fields(v.definition.Description), " ")
		if v.When != "" {
			details += " (" + when(v.When) + ")"
		}
		list = append(list, row{setting, strings.TrimSpace(details)})
		if len(v.definition.Values) < 2 {
			continue
		}
		choices := "one of:"
		if v.Multi {
			choices = "any of:"
		}
		for _, value := range v.definition.Values {
			choices += " " + value.Value
		}
		for _, line := range wrap(choices) {
			list = append(list, row{"", line})
		}
	}
	return list
}

func patchRow(p recipe.Patch) row {
	name := cmp.Or(fetch.RedactExceptSelectors(p.URL), p.Name)
	if p.SHA256 == "" {
		name += " (absent)"
	}
	return row{strings.TrimSpace(name + "  " + when(spelling(p.When)))}
}
